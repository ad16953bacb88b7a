"""The one exception that is the user's to fix."""

__all__ = ["UserError"]


class UserError(Exception):
    """A mistake in the input or the set-up. The message names the place and the cure."""
