"""Fingerprints of what tables and landing files hold now."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyarrow.types import is_string
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.loading import LandingFile
from sqlkit.project import Project
from sqlkit.quality.fingerprint import NO_ROWS, partition_fingerprints
from sqlkit.runs.freshness.inputs import Input
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Reading
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task
from sqlkit.tasks.changes import view_mark
from sqlkit.tasks.external import landing_of
from sqlkit.tasks.landed import landed_digests
from sqlkit.tasks.staging import source_partitions

ALL = "*"
# Past this, a partition's record has one fingerprint for all that it reads of a table.
_MOST_NAMED = 400
# Hive takes minutes to plan a list of many thousands.
_MOST_LISTED = 1_000
Wanted = tuple[Table, Collection[str]]


class Contents:
    """With `trusting`, a partition whose metadata has not moved is not read again."""

    def __init__(self, engine: Engine, project: Project, ledger: Ledger, trusting: bool) -> None:
        self._engine, self._project, self._ledger, self._trusting = engine, project, ledger, trusting
        self._labels: dict[str, list[str]] = {}
        self._files: dict[str, dict[LandingFile, str]] = {}
        self._stamps: dict[str, dict[str, str] | None] = {}

    def labels(self, table: Table) -> list[str]:
        """The values of its first partition column, or ['']."""
        if table.name not in self._labels:
            found = [""]
            if table.partition_by:
                try:
                    found = sorted({p[0] for p in source_partitions(self._engine, self._project, table)})
                except MissingError:
                    if not (table.kept_for or self._engine.embedded):
                        raise
                    found = []
            self._labels[table.name] = found
        return self._labels[table.name]

    def expired(self, table: Table, labels: Iterable[str]) -> list[str]:
        """Those that were dropped from the table's old end, and not by the undo of their load."""
        oldest = min(self.labels(table), default="")
        older = [label for label in labels if label != ALL and label < oldest]
        undone = self._ledger.withdrawn(self._project.connection_name, table.name) if older else ()
        return [label for label in older if label not in undone]

    def files(self, source: Input) -> dict[LandingFile, str]:
        if source.name not in self._files:
            table = source.stored
            self._files[source.name] = (
                self._local_files(table)
                if self._engine.embedded
                else landed_digests(table, self._engine.query)
            )
        return self._files[source.name]

    def readings(
        self, task: Task, inputs: Sequence[Input], partitions: Collection[str]
    ) -> dict[str, Reading]:
        """What each of a task's partitions would be built from now."""
        found: dict[str, Reading] = {partition: {} for partition in partitions}
        tables = [each for each in inputs if each.role not in ("files", "view")]
        reads = [each.read_for(partitions, self.labels(each.stored)) for each in tables]
        wanted = [
            (each.stored, set().union(*read.values())) for each, read in zip(tables, reads, strict=True)
        ]
        for each, read, known in zip(tables, reads, self.fingerprints(wanted), strict=True):
            made: dict[int, dict[str, str]] = {}
            for partition, labels in read.items():
                if id(labels) not in made:
                    made[id(labels)] = _brief({label: known[label] for label in labels if label in known})
                found[partition][each.name] = made[id(labels)]
        for view in (each.view for each in inputs if each.view):
            staged = view.target.name in self._project.overlays
            mark = view_mark(view.definition if staged else self._engine.view_text(view.target.name))
            for reading in found.values():
                reading[view.target.name] = {"": mark or ""}
        for each in (each for each in inputs if each.role == "files"):
            dated = "sqlkit.file.date" in task.project.tables.get(each.name, each.stored).properties
            for partition in partitions:
                files = self.files(each).items()
                found[partition][each.name] = _brief(
                    {
                        f.name: digest
                        for f, digest in files
                        if _feeds(f, task.period if dated else None, partition)
                    }
                )
        return {partition: {n: read for n, read in each.items() if read} for partition, each in found.items()}

    def fingerprints(self, wanted: Sequence[Wanted], hashed: bool = True) -> list[dict[str, str]]:
        """Per table, those of the wanted partitions that have rows. Unless `hashed`, they only count."""
        kept = [self._remembered(table, labels, hashed) for table, labels in wanted]
        unread = [(n, t, set(labels) - kept[n].keys()) for n, (t, labels) in enumerate(wanted)]
        unread = [(n, table, labels) for n, table, labels in unread if labels]
        asked = [(table, self._project.overlaid(rows_of(table, labels))) for _, table, labels in unread]
        for (n, table, labels), found in zip(
            unread, partition_fingerprints(self._engine, asked, hashed), strict=True
        ):
            fresh = {label: found.get(label, NO_ROWS) for label in labels}
            kept[n] |= fresh
            self._remember(table, fresh, hashed)
        return [{label: value for label, value in each.items() if value != NO_ROWS} for each in kept]

    def _remembered(self, table: Table, labels: Collection[str], hashed: bool) -> dict[str, str]:
        if not self._trusting or not labels:
            return {}
        if table.name not in self._stamps:
            self._stamps[table.name] = self._engine.stamps(table)
        stamps = self._stamps[table.name] or {}
        known = self._ledger.contents(self._project.connection_name, table.name, _shape(table, hashed))
        return {
            label: known[label][1]
            for label in labels
            if label in known and known[label][0] == stamps.get(label)
        }

    def _remember(self, table: Table, found: dict[str, str], hashed: bool) -> None:
        place = (self._project.connection_name, table.name, _shape(table, hashed))
        if stamps := self._stamps.get(table.name):
            self._ledger.remember_contents(
                *place, {p: (stamps[p], v) for p, v in found.items() if p in stamps}
            )
        elif not self._engine.embedded:
            # What was just read overrules a stamp that missed a write.
            wrong = [
                p for p, (_, value) in self._ledger.contents(*place).items() if found.get(p, value) != value
            ]
            self._ledger.forget_contents(*place[:2], wrong)

    def _local_files(self, table: Table) -> dict[LandingFile, str]:
        landing, place = landing_of(self._project, table), (self._project.connection_name, table.name, "file")
        known, new = self._ledger.contents(*place), {}

        def digest(file: LandingFile) -> str | None:
            path, name = landing.folder / file.name, ascii(file.name)
            with suppress(OSError), path.open("rb") as content:
                stamp = f"{file.size}:{path.stat().st_mtime_ns}"
                if known.get(name, ("", ""))[0] != stamp:
                    known[name] = new[name] = (stamp, hashlib.file_digest(content, "sha256").hexdigest()[:16])
                return known[name][1]
            return None

        with ThreadPoolExecutor() as pool:
            digests = zip(files := landing.describe(), pool.map(digest, files), strict=True)
            found = {file: each for file, each in digests if each}
        self._ledger.remember_contents(*place, new)
        return found


def rows_of(table: Table, labels: Collection[str], source: build.Source | None = None) -> exp.Query:
    """Those of the partitions with these labels. If they are many, also of the partitions between them."""
    first = table.column(table.partition_by[0]) if table.partition_by else None
    if first and is_string(first.type) and len(labels) > _MOST_LISTED:
        span = build.column(first.name).between(build.literal(min(labels)), build.literal(max(labels)))
        return build.select(build.columns(table.names), source or table.name, span)
    slice = Slice.of_partitions(table.partition_by[0], sorted(labels)) if table.partition_by else Slice()
    return build.select(build.columns(table.names), source or table.name, slice.condition(table))


def _feeds(file: LandingFile, period: Period | None, partition: str) -> bool:
    if period is None or file.error:
        return True
    first, last = period.start(partition), period.end(partition)
    return bool(
        file.first and file.last and first.year in file.years and file.first <= last and file.last >= first
    )


def _brief(found: dict[str, str]) -> dict[str, str]:
    # A file's name may hold bytes that are no text.
    named = {name.encode(errors="backslashreplace").decode(): value for name, value in found.items()}
    return named if len(named) <= _MOST_NAMED else {ALL: _digest(sorted(named.items()))}


def _shape(table: Table, hashed: bool) -> str:
    return _digest([(column.name, str(column.type)) for column in table.columns]) if hashed else "count"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
