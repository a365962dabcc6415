"""What `doctor` and `setup` report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnostic:
    subject: str
    status: Literal["ok", "created", "note", "problem"]
    message: str
    file: str | None = None
    proposal: str | None = None
    """TOML to put into `file`."""
