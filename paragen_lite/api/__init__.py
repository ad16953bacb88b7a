"""The public functions that train a model and describe files."""
