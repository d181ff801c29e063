"""The error raised for anything that a user can put right."""


class InputError(ValueError):
    """A bad file, key or option. The message names it, what was expected, and the fix."""
