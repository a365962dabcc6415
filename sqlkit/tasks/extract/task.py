"""The extract's hooks. The modules that read a source are imported late, since most commands read none."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks.base import When
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.extract.freshness import ExtractFreshness
from sqlkit.tasks.extract.watermarks import Window
from sqlkit.tasks.hooks import Fingerprints, FreshnessRules, Template, Write

if TYPE_CHECKING:
    from sqlkit.readers.databases import SourceDatabase

_UP_TO, _TO = "up to ", " to "


class ExtractTask(ExtractConfig):
    """Copies the new and changed rows of a source database's table, by key or into partitions."""

    @property
    def written_tables(self) -> list[Table]:
        return [self.target, self.state_table]

    @property
    def column_writes(self) -> Sequence[Write]:
        target, spec = self.target.name, self.spec
        copied = [build.named(build.column(self.source_name(c.name)), c.name) for c in self.copied]
        read = build.select(copied, "source", self.where)
        writes = [
            Write(
                target, read, conditions=[*self.key, *self.watermark], outside=f"{spec.source}:{spec.table}"
            )
        ]
        mark = build.call("coalesce", *build.columns(self.watermark))
        derived = {**self.derived, **dict.fromkeys(self.period_columns.names, mark)}
        outputs = [build.named(value.copy(), name) for name, value in derived.items()]
        return [*writes, Write(target, build.select(outputs, target))] if outputs else writes

    def partitions(self, value: When | None, first: When | None, last: When | None) -> list[str]:
        """For a target with no partitions, the run's one partition is a text that gives its bounds."""
        if self.period:
            return super().partitions(value, first, last)
        if (first is None) != (last is None) or (value is not None and first is not None):
            raise InputError(f"{self.name} takes no value, the one to stop at, or the two ends of a range.")
        spans = [self.scale.span(end) for end in (first, last, value) if end is not None]
        if len(spans) == 2 and spans[1].stop is not None and spans[0].first >= spans[1].stop:
            raise InputError(f"Nothing is after {first} and up to {last}.")
        return [f"{first}{_TO}{last}" if first is not None else f"{_UP_TO}{value}" if spans else ""]

    def stage(self, staging: Staging, partitions: Sequence[str], rebuild: bool) -> StagingResult:
        from sqlkit.tasks.extract.by_key import ExtractionByKey
        from sqlkit.tasks.extract.by_period import ExtractionByPeriod

        if self.period:
            return ExtractionByPeriod(self, staging, rebuild).stage(partitions, self.period)
        return ExtractionByKey(self, staging, rebuild).stage(self._window(partitions[0]))

    def adopt(self, staging: Staging, through: str) -> StagingResult:
        from sqlkit.tasks.extract.by_key import ExtractionByKey

        if self.period:
            raise InputError(
                f"{self.name} needs no adopting: it carries on from the partitions that are there."
            )
        return ExtractionByKey(self, staging, rebuild=True).adopt(self._window(through))

    def _window(self, bounds: str) -> Window:
        if not bounds or bounds.startswith(_UP_TO):
            return Window(None, self.scale.span(bounds.removeprefix(_UP_TO)).stop if bounds else None)
        first, last = map(self.scale.span, bounds.split(_TO))
        return Window(first.first, last.stop)

    def freshness_rules(self, tables: Fingerprints, sources: Mapping[str, Table]) -> FreshnessRules:
        return ExtractFreshness(self, tables)

    def try_source(self, database: "SourceDatabase") -> None:
        from sqlkit.tasks.extract.source_table import SourceTable

        SourceTable(self, database).try_reading()

    @classmethod
    def template(cls, name: str) -> Template:
        """An extract needs a source, so the example adds an empty SQLite file and a section for it."""
        template = super().template(name)
        task_files = dict(template.task_files)
        ddl, section = task_files.pop("source.sql"), task_files.pop("source.toml")
        with closing(sqlite3.connect(":memory:")) as source:
            source.executescript(ddl)
            other_files = {f"sources/{name}.sqlite": source.serialize()}
        note = f"Added [sources.{name}] to sqlkit.toml. Point it at your database."
        return Template(task_files, template.tables, other_files, section, [note])
