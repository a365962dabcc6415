"""A `task.toml` as one connection sees it, and the mappings of tables that such files hold."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from pathlib import Path
from typing import Any

from sqlkit.errors import InputError
from sqlkit.project.config_files import TomlFile, unknown_name
from sqlkit.sql.rewriting.mapping import MappingSpec
from sqlkit.sql.tables import full_name

_MAPS_TABLES = re.compile(rb"^[^#\n]*\btables\s*[.=\]]", re.MULTILINE)


class TaskFile(TomlFile):
    """The settings under `[on.CONNECTION]` take the place of the usual ones."""

    def __init__(self, path: Path, origin: str, connection: str, connections: Collection[str]) -> None:
        super().__init__(path, origin)
        self._section = re.compile(rf"\s*\[\s*on\s*\.\s*[\"']?{re.escape(connection)}[\"']?\s*[.\]]")
        overrides = self._tables_under(self.data, "on")
        for name in overrides.keys() - connections:
            raise self.error(name, unknown_name("connection", name, connections))
        own = overrides.get(connection, {})
        self.mapped = {
            full_name(name): settings
            for level in (self.data, own)
            for name, settings in self._tables_under(level, "tables").items()
        }
        # TOML reads 2019-07-25 without quotes as a date.
        self.data = {name: str(v) if isinstance(v, date) else v for name, v in {**self.data, **own}.items()}

    def mapping(self, table: str) -> MappingSpec:
        return self.convert(MappingSpec, self.mapped[table])

    def _tables_under(self, level: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
        found = level.pop(key, {})
        if not isinstance(found, dict) or not all(isinstance(each, dict) for each in found.values()):
            example = "[on.prod]" if key == "on" else '[tables."database.table"]'
            raise self.error(key, f"these settings belong under a heading such as {example}.")
        return found

    def _numbered_lines(self) -> list[tuple[int, str]]:
        """This connection's lines come first, since they are the ones that hold."""
        own, others = list[tuple[int, str]](), list[tuple[int, str]]()
        is_own = False
        for number, line in super()._numbered_lines():
            is_own = bool(self._section.match(line)) if line.lstrip().startswith("[") else is_own
            (own if is_own else others).append((number, line))
        return own + others


def mapped_tables(files: Iterable[TaskFile]) -> dict[str, TaskFile]:
    """Each mapped table, and a file that maps it."""
    found: dict[str, TaskFile] = {}
    for file in files:
        for name, settings in file.mapped.items():
            first = found.setdefault(name, file)
            if first.mapped[name] != settings:
                raise InputError(f"{first.origin} and {file.origin} map {name} differently. Keep one.")
    return found


def maps_tables(path: Path) -> bool:
    """Told from the bytes, since a file with a mistake must not lose its mappings unseen."""
    return bool(_MAPS_TABLES.search(path.read_bytes()))
