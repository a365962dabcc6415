"""Read a `task.toml` for one connection, and collect the table mappings that such files hold."""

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
    """A `task.toml` in which the settings under `[on.CONNECTION]` override the general ones."""

    def __init__(self, path: Path, origin: str, connection: str, connections: Collection[str]) -> None:
        super().__init__(path, origin)
        self._section = re.compile(rf"\s*\[\s*on\s*\.\s*[\"']?{re.escape(connection)}[\"']?\s*[.\]]")
        overrides = self._pop_tables(self.data, "on")
        for name in overrides.keys() - connections:
            raise self.error(name, unknown_name("connection", name, connections))
        our_overrides = overrides.get(connection, {})
        self.mapped = {
            full_name(name): settings
            for level in (self.data, our_overrides)
            for name, settings in self._pop_tables(level, "tables").items()
        }
        # TOML reads 2019-07-25 without quotes as a date.
        self.data = {
            name: str(value) if isinstance(value, date) else value
            for name, value in {**self.data, **our_overrides}.items()
        }

    def mapping(self, table: str) -> MappingSpec:
        return self.convert(MappingSpec, self.mapped[table])

    def _pop_tables(self, level: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
        """Remove the TOML tables under `key` from `level`, and return them."""
        tables = level.pop(key, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            example = "[on.prod]" if key == "on" else '[tables."database.table"]'
            raise self.error(key, f"these settings belong under a heading such as {example}.")
        return tables

    def _numbered_lines(self) -> list[tuple[int, str]]:
        """List this connection's lines first, since they take precedence."""
        ours, others = list[tuple[int, str]](), list[tuple[int, str]]()
        is_ours = False
        for number, line in super()._numbered_lines():
            is_ours = bool(self._section.match(line)) if line.lstrip().startswith("[") else is_ours
            (ours if is_ours else others).append((number, line))
        return ours + others


def mapped_tables(files: Iterable[TaskFile]) -> dict[str, TaskFile]:
    """Return each mapped table with a file that maps it. Files that disagree are refused."""
    mapped: dict[str, TaskFile] = {}
    for file in files:
        for name, settings in file.mapped.items():
            first = mapped.setdefault(name, file)
            if first.mapped[name] != settings:
                raise InputError(
                    f"it maps {name} differently from {file.origin}. Keep one.", file=first.origin
                )
    return mapped


def maps_tables(path: Path) -> bool:
    """Return whether a file has a mapping. It is not parsed, so that a syntax error cannot hide one."""
    return bool(_MAPS_TABLES.search(path.read_bytes()))
