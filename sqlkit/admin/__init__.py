"""Maintain a workspace: the commands `doctor`, `setup`, `backup` and `restore`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnostic:
    """One row of the report of `doctor` or `setup`."""

    subject: str
    status: Literal["ok", "created", "note", "problem"]
    message: str
    file: str | None = None
    proposal: str | None = None
    """TOML for the user to put into `file`."""
