"""The errors that sqlkit raises for users. Any other exception is a bug in sqlkit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self


class Error(Exception):
    """A refusal or a failure. `message` gives the cause, and `file`, `line` and `column` the place, if any.

    As text it reads "tasks/a/select.sql, line 3, column 7: message". Code uses the fields, never that text.
    `part` is the rest of a place in a data file, in words, such as "sheet Sales, row 4, column amount".
    """

    def __init__(
        self,
        message: str = "",
        *,
        file: str = "",
        line: int | None = None,
        column: int | None = None,
        part: str = "",
    ) -> None:
        super().__init__(message)
        self.message, self.file, self.line, self.column, self.part = message, file, line, column, part

    def __str__(self) -> str:
        parts = (self.file, self.line and f"line {self.line}", self.column and f"column {self.column}")
        place = ", ".join(part for part in (*parts, self.part) if part)
        return f"{place}: {self.message}" if place else self.message

    def at(self, file: str, line: int | None = None, column: int | None = None) -> Self:
        """A copy of this error at the given place. An earlier place becomes part of the message."""
        placed = copy(self)
        placed.args = (str(self),)
        placed.message, placed.file, placed.line, placed.column = str(self), file, line, column
        placed.part = ""
        return placed


class InputError(Error):
    """A file, a parameter or a workspace file is wrong."""


class UnknownNameError(InputError):
    """There is no table, task or other thing of this name. `what` says which of them was looked for."""

    what = name = ""


class RefusedError(Error):
    """Going on could harm data, so nothing was written."""


class EngineError(Error):
    """The engine could not be reached, or rejected a statement."""


class CancelledError(Error):
    """The user stopped the work."""


class RunError(Error):
    """A run did not do all that was asked. `run` is its record."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run


@contextmanager
def located(file: str, line: int | None = None, only: type[Error] = InputError) -> Iterator[None]:
    """Give this place to the errors of type `only` that the block raises."""
    try:
        yield
    except only as error:
        raise error.at(file, line) from error
