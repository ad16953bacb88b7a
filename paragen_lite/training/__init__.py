"""The one training loop: its hardware, its steps, and what it saves."""
