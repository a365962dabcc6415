"""Fingerprints of what tables and landing files hold now."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple

import pyarrow as pa
from pyarrow.types import is_string
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.engines.external_tables import landing_reader
from sqlkit.engines.landing_table import read_landing_digests
from sqlkit.project import Project
from sqlkit.readers import LandingFile
from sqlkit.readers.landing.folder import file_stamp
from sqlkit.runs.freshness.inputs import FILE_DATE, Input
from sqlkit.runs.ledger import Ledger
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Table
from sqlkit.staging.fingerprint import NO_ROWS, partition_fingerprints
from sqlkit.staging.stage import source_partitions

ALL = "*"
LAYOUT = ""
"""Beside the landing files that were read: how their table said to read them."""
# Past this, a partition's record has one fingerprint for all that it reads of a table.
_MOST_NAMED = 400
# Hive takes minutes to plan a list of many thousands.
_MOST_LISTED = 1_000

# A year, or what starts with a year and a month, as an hour does. A city or a store does not grow old.
_TIME = re.compile(r"(19|20)\d\d($|\D?(0[1-9]|1[0-2]))")
Wanted = tuple[Table, Collection[str]]


class TableFingerprints:
    """It reads a partition once. With `trust_metadata`, not even that if its metadata has not moved."""

    def __init__(self, engine: Engine, project: Project, ledger: Ledger, trust_metadata: bool) -> None:
        self.engine, self.project, self.ledger, self._trusting = engine, project, ledger, trust_metadata
        self._labels: dict[str, list[str]] = {}
        self._files: dict[str, dict[LandingFile, str]] = {}
        self._stamps: dict[str, dict[str, str] | None] = {}
        self._seen: dict[tuple[str, str], dict[str, str]] = {}

    def fetch(self, query: exp.Query) -> pa.Table:
        return self.engine.query(self.project.resolve(query))

    def partition_values(self, table: Table) -> list[str]:
        """The values of its first partition column, or ['']."""
        if table.name not in self._labels:
            found = [""]
            if table.partition_by:
                try:
                    found = sorted({p[0] for p in source_partitions(self.engine, self.project, table)})
                except MissingError:
                    if not (table.kept_for or self.engine.embedded):
                        raise
                    found = []
            self._labels[table.name] = found
        return self._labels[table.name]

    def expired(self, table: Table, labels: Iterable[str]) -> list[str]:
        """Periods that were dropped from the table's old end, and not by the undo of their load."""
        oldest = min(self.partition_values(table), default="")
        older = [label for label in labels if label < oldest and _TIME.match(label)]
        undone = self.ledger.withdrawn(self.project.connection_name, table.name) if older else ()
        return [label for label in older if label not in undone]

    def files(self, source: Input) -> dict[LandingFile, str]:
        if source.name not in self._files:
            table = source.stored
            self._files[source.name] = (
                self._local_files(table)
                if self.engine.embedded
                else read_landing_digests(table, self.engine.query)
            )
        return self._files[source.name]

    def digest_of(self, inputs: Sequence[Input]) -> str:
        """Moves with any row, file or view among them."""
        tables = [each.stored for each in inputs if each.role not in ("files", "view")]
        rows = self.fingerprints([(table, self.partition_values(table)) for table in tables])
        landing = [each for each in inputs if each.role == "files"]
        files = [
            {f.name: d for f, d in self.files(e).items()} | {LAYOUT: layout_digest(e.stored)} for e in landing
        ]
        views = [each.view.view_definition for each in inputs if each.view]
        return digest([[sorted(each.items()) for each in (*rows, *files)], views])

    def cached(
        self,
        table: str,
        cache_key: object,
        stamps: Mapping[str, str],
        compute: Callable[[Collection[str]], Mapping[str, str]],
    ) -> dict[str, str]:
        """What `compute` finds for each label. The ledger keeps it for as long as the label's stamp holds."""
        place = (self.project.connection_name, table, digest(cache_key))
        known = self.ledger.cached_fingerprints(*place) if stamps else {}
        found = {label: value for label, (stamp, value) in known.items() if stamps.get(label) == stamp}
        if unknown := stamps.keys() - found.keys():
            found |= compute(unknown)
            self.ledger.cache_fingerprints(
                *place, {label: (stamps[label], found[label]) for label in unknown}
            )
        return found

    def fingerprints(self, wanted: Sequence[Wanted], hashed: bool = True) -> list[dict[str, str]]:
        """Per table, those of the wanted partitions that have rows. Unless `hashed`, they only count."""
        kept = [self._remembered(table, labels, hashed) for table, labels in wanted]
        unread = [(n, t, set(labels) - kept[n].keys()) for n, (t, labels) in enumerate(wanted)]
        unread = [(n, table, labels) for n, table, labels in unread if labels]
        asked = [(table, self.project.apply_overlays(rows_of(table, labels))) for _, table, labels in unread]
        for (n, table, labels), found in zip(
            unread, partition_fingerprints(self.engine, asked, hashed), strict=True
        ):
            fresh = {label: found.get(label, NO_ROWS) for label in labels}
            kept[n] |= fresh
            self._seen.setdefault((table.name, _shape(table, hashed)), {}).update(fresh)
            self._remember(table, fresh, hashed)
        return [{label: value for label, value in each.items() if value != NO_ROWS} for each in kept]

    def _remembered(self, table: Table, labels: Collection[str], hashed: bool) -> dict[str, str]:
        seen = self._seen.get((table.name, _shape(table, hashed)), {})
        found = {label: seen[label] for label in labels if label in seen}
        if not self._trusting or len(found) == len(labels) or table.name in self.project.overlays:
            return found
        if table.name not in self._stamps:
            self._stamps[table.name] = self.engine.partition_versions(table)
        stamps = self._stamps[table.name] or {}
        known = self.ledger.cached_fingerprints(
            self.project.connection_name, table.name, _shape(table, hashed)
        )
        return found | {
            label: known[label][1]
            for label in labels
            if label in known and known[label][0] == stamps.get(label)
        }

    def _remember(self, table: Table, found: dict[str, str], hashed: bool) -> None:
        place = (self.project.connection_name, table.name, _shape(table, hashed))
        if stamps := self._stamps.get(table.name):
            self.ledger.cache_fingerprints(
                *place, {p: (stamps[p], v) for p, v in found.items() if p in stamps}
            )
        elif not self.engine.embedded:
            # What was just read overrules a stamp that missed a write.
            wrong = [
                p
                for p, (_, value) in self.ledger.cached_fingerprints(*place).items()
                if found.get(p, value) != value
            ]
            self.ledger.forget_fingerprints(*place[:2], wrong)

    def _local_files(self, table: Table) -> dict[LandingFile, str]:
        landing, place = (
            landing_reader(self.project, table),
            (self.project.connection_name, table.name, "file"),
        )
        known, new = self.ledger.cached_fingerprints(*place), {}

        def digest_of(file: LandingFile) -> str | None:
            path, name = landing.folder / file.name, ascii(file.name)
            with suppress(OSError), path.open("rb") as content:
                stamp = str(file_stamp(path.stat()))
                if known.get(name, ("", ""))[0] != stamp:
                    known[name] = new[name] = (stamp, hashlib.file_digest(content, "sha256").hexdigest()[:16])
                return known[name][1]
            return None

        with ThreadPoolExecutor() as pool:
            digests = zip(files := landing.describe(), pool.map(digest_of, files), strict=True)
            found = {file: each for file, each in digests if each}
        self.ledger.cache_fingerprints(*place, new)
        return found


def rows_of(table: Table, labels: Collection[str], source: build.Source | None = None) -> exp.Query:
    """Those of the partitions with these labels. If they are many, also of the partitions between them."""
    first = table.column(table.partition_by[0]) if table.partition_by else None
    if first and is_string(first.type) and len(labels) > _MOST_LISTED:
        span = build.column(first.name).between(build.literal(min(labels)), build.literal(max(labels)))
        return build.select(build.columns(table.names), source or table.name, span)
    slice = Slice.of_partitions(table.partition_by[0], sorted(labels)) if table.partition_by else Slice()
    return build.select(build.columns(table.names), source or table.name, slice.condition(table))


def condense(found: dict[str, str]) -> dict[str, str]:
    # A file's name may hold bytes that are no text.
    named = {name.encode(errors="backslashreplace").decode(): value for name, value in found.items()}
    return named if len(named) <= _MOST_NAMED else {ALL: digest(sorted(named.items()))}


def layout_digest(table: Table) -> str:
    columns = [(column.name.lower(), str(column.type), column.declared) for column in table.columns]
    # Of sqlkit's own properties, only this one bears on the rows.
    kept = {k: v for k, v in table.properties.items() if k == FILE_DATE or not k.startswith("sqlkit.")}
    settings = [sorted(each.items()) for each in (kept, table.serde_properties)]
    return digest([columns, table.stored_as, astuple(table.text_format), table.serde, settings])


def _shape(table: Table, hashed: bool) -> str:
    return digest([(column.name, str(column.type)) for column in table.columns]) if hashed else "count"


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
