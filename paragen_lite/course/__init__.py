"""Running the lessons, and what a lesson needs around its teaching."""
