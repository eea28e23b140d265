"""The one exception that users are meant to read."""


class ShrinkageError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""
