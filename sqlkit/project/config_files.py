"""Read a workspace's text files, TOML files and secrets, with errors that name the file and the line."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sqlkit.errors import InputError, UnknownNameError

T = TypeVar("T")
# msgspec's messages start with one of these words. Those of a `__post_init__` name a setting in backticks.
_SETTING_IN_MESSAGE = r"(?!Expected|Invalid|Object).*?`(\w+)`"
_TOML_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)$")
_SECRETS_FILE = Path(".streamlit", "secrets.toml")


def read_text(path: Path, origin: str) -> str:
    """Return a UTF-8 file's text. `origin` is the file's name in messages."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8.", file=origin) from error
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.", file=origin) from error


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for an unknown name. It suggests a similar name, or lists the known ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The choices are: {', '.join(names) or 'none yet'}."
    error = UnknownNameError(f"There is no {what} '{name}'. {hint}")
    error.what, error.name = what, name
    return error


class TomlFile:
    """A parsed TOML file that keeps its text, so that an error can name the line of a setting."""

    def __init__(self, path: Path, origin: str) -> None:
        self.origin = origin
        self.text = read_text(path, origin)
        try:
            self.data: dict[str, Any] = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            position, last_line = _TOML_POSITION.search(str(error)), len(self.text.splitlines())
            line, column = map(int, position.groups()) if position and position[1] else (last_line, None)
            message = f"it is not valid TOML: {_TOML_POSITION.sub('', str(error))}."
            raise InputError(message, file=origin, line=line, column=column) from error
        except RecursionError as error:
            raise InputError("it is nested too deeply.", file=origin) from error

    def convert(self, shape: type[T], part: dict[str, Any] | None = None) -> T:
        """Validate the file, or a `part` of it, and return it as a `shape`."""
        try:
            return msgspec.convert(self.data if part is None else part, shape)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at ")
            named = re.search(r"unknown field `(.+)`", cause) or re.match(_SETTING_IN_MESSAGE, cause)
            key = named[1] if named else "".join(re.findall(r"[A-Za-z_]\w*", path)[-1:])
            cause = cause.replace("Object contains unknown field", "unknown setting")
            cause = cause.replace("Object missing required field", "missing setting")
            where = f" in {path.replace('$.', '')}" if path else ""
            raise self.error(key, f"{cause}{where}.") from error

    def error(self, word: str, cause: object) -> InputError:
        """Return an error at the first line that sets `word`, or else at the first line that mentions it."""
        error = cause if isinstance(cause, UnknownNameError) else InputError(str(cause))
        lines = self._numbered_lines() if word else []
        for pattern in (rf"^\s*{re.escape(word)}\s*=", rf"(?<!\w){re.escape(word)}(?!\w)"):
            for number, line in lines:
                if re.search(pattern, line):
                    return error.at(self.origin, number)
        return error.at(self.origin)

    def _numbered_lines(self) -> list[tuple[int, str]]:
        return list(enumerate((line.partition("#")[0] for line in self.text.splitlines()), 1))


def secret_files(workspace: Path) -> list[Path]:
    """Return Streamlit's secrets files, which the command line reads too. An earlier one takes precedence."""
    return [folder / _SECRETS_FILE for folder in (workspace, Path.cwd(), Path.home())]


def read_secret(name: str, workspace: Path, setting: str = "password_secret") -> str:
    """Return a secret from the environment or from a secrets file. `prod.password` names a key in [prod]."""
    if value := os.environ.get(name):
        return value
    for path in secret_files(workspace):
        entry: Any = TomlFile(path, str(path)).data if path.is_file() else {}
        for part in name.split("."):
            entry = entry.get(part) if isinstance(entry, dict) else None
        if entry and isinstance(entry, str | int):
            return str(entry)
    # The name is left out: someone may have put the password itself there.
    raise InputError(
        f"The {setting} of sqlkit.toml names neither an environment variable nor an entry of {_SECRETS_FILE}."
    )
