"""The report of an import: a row for each table, task or other thing that was found."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlkit.authoring.importing.symbols import SYMBOL
from sqlkit.errors import Error

COLUMNS = ("file", "kind", "name", "writes", "status", "message")


@dataclass(eq=False)
class ImportRow:
    file: str
    kind: Literal["table", "task", "other"]
    name: str = ""
    writes: list[str] = field(default_factory=list)
    status: Literal["imported", "skipped", "refused"] = "imported"
    notes: list[str] = field(default_factory=list)
    error: Error | None = None

    def skip(self, reason: str) -> "ImportRow":
        self.status, self.notes = "skipped", [reason]
        return self

    def refuse(self, error: Error) -> "ImportRow":
        self.status, self.error, self.notes = "refused", error, []
        return self

    @property
    def message(self) -> str:
        if not self.error:
            return " ".join(self.notes)
        text = str(self.error).removeprefix(f"{self.file}, ").removeprefix(f"{self.file}: ")
        # A message may also start with a path or a name, which keeps its case.
        return SYMBOL.sub("…", re.sub(r"^[a-z]+ ", lambda word: word[0].capitalize(), text))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in COLUMNS}
