"""Where in a script a statement stands, and errors that say so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sqlkit.errors import CancelledError, Error, InputError

E = TypeVar("E", bound=Error)
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`"""
COMMENT = r"--[^\n]*|/\*.*?\*/"
_NAME = re.compile(rf"{COMMENT}|`([^`]*)`|{QUOTED}|(\w+)", re.DOTALL)
_CITED = re.compile(r"""["'`]([\w.]+)["'`]""")


class ScriptError(InputError):
    """Any error of a script gets these attributes, whatever its class."""

    line: int
    column: int
    cause: str


@dataclass(frozen=True)
class SourceStatement:
    """A statement's text, and where it starts."""

    origin: str
    text: str
    line: int = 1
    column: int = 1

    def place(self, offset: int) -> tuple[int, int]:
        before = self.text[:offset]
        return self._shifted(before.count("\n") + 1, offset - before.rfind("\n"))

    def error(self, cause: str, offset: int = 0) -> ScriptError:
        return self._put(ScriptError(), cause, self.place(offset))

    @contextmanager
    def placing(self) -> Iterator[None]:
        """Give errors their place in the script: the one they name, or that of a name that they cite."""
        try:
            yield
        except RecursionError:
            raise self.error("the SQL is nested too deeply.") from None
        except CancelledError:
            raise
        except Error as error:
            if hasattr(error, "cause"):
                raise
            start = re.match(rf"{re.escape(self.origin)}(?:, line (\d+), column (\d+))?: ", str(error))
            cause = str(error)[start.end() if start else 0 :]
            named = start and start[1] and self._shifted(int(start[1]), int(start[2]))
            placed = ScriptError() if type(error) is InputError else error
            raise self._put(placed, cause, named or self.place(self._cited(cause))) from None

    def _cited(self, cause: str) -> int:
        for cited in _CITED.findall(cause)[:3]:
            for found in _NAME.finditer(self.text):
                if (found[1] or found[2] or "").lower() == cited.rpartition(".")[2].lower():
                    return found.start()
        return 0

    def _shifted(self, line: int, column: int) -> tuple[int, int]:
        return self.line + line - 1, column + (self.column - 1 if line == 1 else 0)

    def _put(self, error: E, cause: str, place: tuple[int, int]) -> E:
        line, column = place
        vars(error).update(message=cause, file=self.origin, line=line, column=column, cause=cause)
        return error
