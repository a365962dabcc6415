"""Secrets, from the environment or from Streamlit's files. The command line reads the same ones."""

import os
from pathlib import Path
from typing import Any

from sqlkit.errors import InputError
from sqlkit.project.config_files import TomlFile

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
