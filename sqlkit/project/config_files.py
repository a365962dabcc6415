"""Read a workspace's text and TOML files, with errors that name the line."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sqlkit.errors import InputError

T = TypeVar("T")
# msgspec's messages start with a capital and a verb; a shape's own name the setting in backticks.
_OUR_OWN = r"(?!Expected|Invalid|Object).*?`(\w+)`"


def read_text(path: Path, origin: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{origin} cannot be read: {error.strerror}.") from None


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The choices are: {', '.join(names) or 'none yet'}."
    return InputError(f"There is no {what} '{name}'. {hint}")


class TomlFile:
    def __init__(self, path: Path, origin: str) -> None:
        self.origin = origin
        self.text = read_text(path, origin)
        try:
            self.data: dict[str, Any] = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{origin} is not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError(f"{origin} is nested too deeply.") from None

    def convert(self, shape: type[T], part: dict[str, Any] | None = None) -> T:
        try:
            return msgspec.convert(self.data if part is None else part, shape)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at ")
            stray = re.search(r"unknown field `(.+)`", cause) or re.match(_OUR_OWN, cause)
            key = stray[1] if stray else "".join(re.findall(r"[A-Za-z_]\w*", path)[-1:])
            cause = cause.replace("Object contains unknown field", "unknown setting")
            cause = cause.replace("Object missing required field", "missing setting")
            where = f" in {path.replace('$.', '')}" if path else ""
            raise self.error(key, f"{cause}{where}.") from None

    def error(self, word: str, cause: object) -> InputError:
        """An error at the first line that sets `word`, or else at the first that mentions it."""
        lines = self._numbered_lines() if word else []
        for pattern in (rf"^\s*{re.escape(word)}\s*=", rf"(?<!\w){re.escape(word)}(?!\w)"):
            for number, line in lines:
                if re.search(pattern, line):
                    return InputError(str(cause), file=self.origin, line=number)
        return InputError(str(cause), file=self.origin)

    def _numbered_lines(self) -> list[tuple[int, str]]:
        return list(enumerate((line.partition("#")[0] for line in self.text.splitlines()), 1))


_FILE = Path(".streamlit", "secrets.toml")


def secret_files(workspace: Path) -> list[Path]:
    """The first that has a name wins."""
    return [folder / _FILE for folder in (workspace, Path.cwd(), Path.home())]


def read_secret(name: str, workspace: Path) -> str:
    """`name` may lead into a table of the file, as in `prod.password`."""
    if value := os.environ.get(name):
        return value
    for path in secret_files(workspace):
        found: Any = TomlFile(path, str(path)).data if path.is_file() else {}
        for part in name.split("."):
            found = found.get(part) if isinstance(found, dict) else None
        if found and isinstance(found, str | int):
            return str(found)
    # The name is left out: someone may have put the password itself there.
    raise InputError(
        f"The password_secret of sqlkit.toml names neither an environment variable nor an entry of {_FILE}."
    )
