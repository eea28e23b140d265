"""The exceptions that users are meant to read."""

from typing import Self


class ShrinkageError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""

    def after(self, context: str) -> Self:
        """The same error, with words put before its message."""
        self.args = (f"{context}{self}",)
        return self


class UnknownColumns(ShrinkageError):
    """A table whose headers do not say which column is which."""

    headers: tuple[str, ...] = ()  # as `--column ROLE=HEADER` takes them
    guess: tuple[tuple[str, str], ...] = ()  # (role, header), for the user to confirm


class OptionError(ShrinkageError):
    """An option, or a combination of options, that cannot be used."""


class UnknownDevice(ShrinkageError):
    """A table whose headers do not say what was measured."""
