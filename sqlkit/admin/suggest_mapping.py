"""Propose a mapping that lets a task use a table that another job created, with other names or formats."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import pyarrow as pa

from sqlkit.admin import Diagnostic, name_matching
from sqlkit.engines import ConnectError, Engine
from sqlkit.engines.landing_table import has_landing_folder
from sqlkit.errors import EngineError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.rewriting.mapping import MappingSpec, TableMapping
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task, defined_tables
from sqlkit.tasks.hooks import HistoryTable

_SAMPLE_ROWS = 2_000
_CANDIDATES = 5
_PARTITIONS_AT_EACH_END = 30
_DAYS_ONLY = "A version must start and end on a day, with no time of day."


@dataclass
class _Draft:
    """A mapping in progress. `table` is the definition in tables/, and `stored` is the real table."""

    table: Table
    stored: Table
    spec: dict[str, Any]
    settings: dict[str, str | bool] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    status: Literal["problem", "note"] = "problem"

    @property
    def mapping(self) -> TableMapping:
        return TableMapping(self.table, msgspec.convert(self.spec, MappingSpec))

    @property
    def missing(self) -> list[str]:
        """The defined columns that the stored table lacks under this mapping."""
        mapping = self.mapping
        return [c.name for c in mapping.present if not self.stored.find(mapping.stored_name(c.name))]

    @property
    def extra(self) -> list[str]:
        """The stored columns that this mapping does not account for."""
        mapping = self.mapping
        return [n for n in self.stored.names if not mapping.stored.find(n) and n.lower() not in mapping.extra]

    def rename(self, pairs: Mapping[str, str]) -> None:
        if pairs:
            self.spec["columns"] = {**self.spec.get("columns", {}), **pairs}
            self.reasons += [f"{ours} seems to be {theirs}" for ours, theirs in pairs.items()]


def _holds_files(table: Table) -> bool:
    """Return whether a table stands for raw files, whose columns cannot be mapped."""
    return has_landing_folder(table) or (table.external and table.stored_as == "json")


class MappingProposer:
    """Compares the tables in tables/ with the warehouse's, and proposes mappings. `doctor` calls it."""

    def __init__(self, project: Project, engine: Engine, tasks: Sequence[Task]) -> None:
        self._project, self._engine, self._tasks = project, engine, tasks

    def propose(self, table: Table) -> Diagnostic | None:
        """Return a proposal, or None if the table's current mapping needs no change."""
        writer = next((task for task in self._tasks if table in task.targets), None)
        task = writer or next((task for task in self._tasks if table in task.read_tables), None)
        if not task or self._project.is_folder_table(table) or not (draft := self._find(table)):
            return None
        if not _holds_files(table):
            self._match_columns(draft, writer)
            if problem := self._check_partition_format(draft):
                return Diagnostic(draft.stored.short_name, "problem", problem)
        if writer and writer.history and (problem := self._match_dates(draft, writer.history)):
            return Diagnostic(draft.stored.short_name, "problem", problem)
        for column, labels in writer.label_columns.items() if writer else ():
            if {column, *table.partition_by}.isdisjoint(draft.missing):
                self._match_labels(draft, column, labels)
        self._map_remaining_columns(draft, writer)
        # A script writes by position, and refuses a target whose columns are mapped.
        reshapes = any(
            value for name, value in draft.spec.items() if name not in ("name", "overwrite_external")
        )
        if not draft.reasons or (writer and writer.by_date and reshapes):
            return None
        file = self._project.mapped.get(table.name, task.file).origin
        message = f"It needs a mapping: {'; '.join(draft.reasons)}. Check the proposal, and put it in {file}."
        return Diagnostic(table.short_name, draft.status, message, file, self._toml(draft))

    @cached_property
    def _unused_tables(self) -> list[str]:
        used = {self._project.stored_name(table.name) for table in defined_tables(self._project)}
        used.update(copy for task in self._tasks for copy in task.copies)
        return [name for name in self._engine.tables() if name.lower() not in used]

    def _find(self, table: Table) -> _Draft | None:
        """Find the stored table for a definition: by its mapped name, or else by similarity."""
        mapping = self._project.mapping(table)
        name, spec = mapping.stored.name, msgspec.to_builtins(mapping.spec)
        if not self._engine.exists(name):
            return next(self._similar_tables(table, spec), None)
        # `setup`, or a page on the embedded engine, may have created an empty table beside the real one.
        if not (mapping.spec.name or table.external or self._has_rows(name)):
            for other in self._similar_tables(table, spec):
                if self._has_rows(other.stored.name):
                    return replace(other, status="note", reasons=["ours is empty", *other.reasons])
        return _Draft(table, self._engine.describe(name), spec)

    def _has_rows(self, name: str) -> bool:
        return bool(self._engine.query(build.select([build.literal(1)], name).limit(1)).num_rows)

    def _similar_tables(self, table: Table, spec: dict[str, Any]) -> Iterator[_Draft]:
        bare_name, taken = (
            _without_database(table.name),
            {_without_database(name) for name in self._project.tables},
        )
        names = [
            name
            for name in self._unused_tables
            if _without_database(name) == bare_name or _without_database(name) not in taken
        ]
        for name in sorted(
            names, key=lambda name: -name_matching.similarity(_without_database(name), bare_name)
        )[:_CANDIDATES]:
            try:
                stored = self._engine.describe(name)
            except ConnectError:
                raise
            except EngineError:
                continue
            if self._could_be(table, stored):
                reason = f"it seems to be {stored.short_name}"
                yield _Draft(table, stored, {**spec, "name": stored.short_name}, reasons=[reason])

    def _could_be(self, table: Table, stored: Table) -> bool:
        pairs = name_matching.pair_up(table.names, stored.names)
        if not self._engine.capabilities.own_metastore:
            # The engine does not record partitioning, so look for the partition columns by name.
            same_partitioning = pairs.keys() >= set(table.partition_by) or _without_database(
                stored.name
            ) == _without_database(table.name)
        else:
            same_partitioning = len(stored.partition_by) == len(table.partition_by)
        return same_partitioning and len(pairs) * 2 > len(table.names)

    def _match_columns(self, draft: _Draft, writer: Task | None) -> None:
        pairs = zip(draft.table.partition_by, draft.stored.partition_by, strict=False)
        draft.rename(
            {ours: theirs for ours, theirs in pairs if ours in draft.missing and theirs in draft.extra}
        )
        if (
            writer
            and (history := writer.history)
            and {history.start, history.end} <= set(draft.missing)
            and draft.extra
        ):
            sample = self._sample(draft, draft.extra)
            if (end := name_matching.end_column(sample)) and (
                start := name_matching.start_column(sample, end)
            ):
                draft.rename({history.start: start, history.end: end})
        for kind in dict.fromkeys(column.type for column in draft.table.columns):
            ours = [name for name in draft.missing if draft.table.column(name).type == kind]
            draft.rename(
                name_matching.pair_up(ours, (n for n in draft.extra if draft.stored.column(n).type == kind))
            )

    def _check_partition_format(self, draft: _Draft) -> str | None:
        period = draft.table.period and draft.table.period.of_first_column
        if not period or set(draft.table.partition_by) & set(draft.missing):
            return None
        values = [first for first, *_ in self._engine.partitions(draft.mapping.stored)]
        if any(map(period.matches, values)) or not (actual := name_matching.detect_period(values)):
            return None
        return (
            f"Its partitions have the format {actual.pattern}, not {period.pattern}. "
            f"Change 'sqlkit.partition.format' of {draft.table.short_name} in tables/."
        )

    def _match_dates(self, draft: _Draft, history: HistoryTable) -> str | None:
        """Propose a zipper's date format and open end. Return a problem if no mapping can give it days."""
        start, end = (draft.mapping.stored_name(name) for name in (history.start, history.end))
        if not (draft.stored.find(start) and draft.stored.find(end)):
            names = f"{history.start} and {history.end}"
            return f"No columns seem to be {names}. Name them under columns. {_DAYS_ONLY}"
        sample = self._sample(draft, [start, end])
        if not (period := name_matching.detect_period(sample[start])) or period.unit != "day":
            example = next(filter(None, sample[start]), None)
            return (
                f"{start} holds '{example}'. {_DAYS_ONLY}"
                if example and not history.dates.matches(example)
                else None
            )
        open_ends = Counter(filter(name_matching.is_open_end, sample[end]))
        open_end = next((mark for mark, _ in open_ends.most_common() if mark), None)
        if period != history.dates:
            open_end = open_end or period.normalize("9999-12-31")
            draft.settings["date_format"] = period.pattern
            draft.reasons.append(f"its days have the format {period.pattern}")
        if open_end and open_end != history.open_end:
            draft.settings["open_end"] = open_end
            draft.reasons.append(f"open versions end {open_end}")
        if set(open_ends) == {None} and history.end not in draft.spec.get("null_means", {}):
            draft.spec["null_means"] = {
                **draft.spec.get("null_means", {}),
                history.end: open_end or history.open_end,
            }
            draft.reasons.append("an open version has NULL for its end")
        if (
            not open_ends
            and "" in sample[end]
            and history.end not in (labels := draft.spec.get("labels", {}))
        ):
            draft.spec["labels"] = {**labels, history.end: {open_end or history.open_end: ""}}
            draft.reasons.append("an open version has an empty end")
        self._match_ends(draft, history, period, open_end)
        return None

    def _match_ends(self, draft: _Draft, history: HistoryTable, period: Period, open_end: str | None) -> None:
        mapping = draft.mapping
        stored = {name: draft.stored.find(mapping.stored_name(name)) for name in history.tracked}
        if draft.missing or any(not c or c.type != history.target.column(n).type for n, c in stored.items()):
            return
        inclusive = history.has_inclusive_ends(
            self._engine, mapping.view(draft.stored.name), period, open_end
        )
        if inclusive not in (None, history.inclusive_end):
            draft.settings["inclusive_end"] = not history.inclusive_end
            when = "the day before" if inclusive else "on the day that"
            draft.reasons.append(f"a version ends {when} the next one starts")

    def _match_labels(self, draft: _Draft, column: str, our_labels: Sequence[str]) -> None:
        mapping = draft.mapping
        if not pa.types.is_string(draft.table.column(column).type):
            return
        partitions, count = self._engine.partitions(mapping.stored), _PARTITIONS_AT_EACH_END
        ends = Slice(mapping.stored.partition_by, tuple(sorted({*partitions[:count], *partitions[-count:]})))
        label = build.named(mapping.read(draft.table.column(column)), "label")
        query = build.select([label], mapping.stored.name, ends.condition(mapping.stored)).distinct()
        labels = draft.spec.get("labels", {}).get(column, {})
        for ours, theirs in name_matching.match_labels(
            list(our_labels), self._engine.query(query)[0].drop_null().to_pylist()
        ).items():
            known = labels.get(ours, [])
            variants = [*([known] if isinstance(known, str) else known), *theirs]
            labels[ours] = variants if len(variants) > 1 else variants[0]
            draft.spec["labels"] = {**draft.spec.get("labels", {}), column: labels}
            draft.reasons.append(f"{ours} is stored as {' and '.join(map(repr, theirs))}")

    def _map_remaining_columns(self, draft: _Draft, writer: Task | None) -> None:
        # An engine without a metastore of its own adds a newly defined column by itself.
        grows = not self._engine.capabilities.own_metastore and not draft.extra and not draft.reasons
        grows = grows and self._project.connection(self._project.connection_name).may_write(draft.stored.name)
        if _holds_files(draft.table) or grows:
            return
        if absent := [name for name in draft.missing if name not in draft.table.partition_by]:
            draft.spec["absent"] = [*draft.spec.get("absent", []), *absent]
            draft.reasons.append(f"it has no column {', '.join(absent)}")
        if writer and (extra := [name for name in draft.extra if name not in draft.stored.partition_by]):
            draft.spec["keep"] = [*draft.spec.get("keep", []), *extra]
            draft.reasons.append(f"a write would blank {', '.join(extra)}")

    def _sample(self, draft: _Draft, names: Sequence[str]) -> name_matching.Sample:
        flat = [name for name in names if not pa.types.is_nested(draft.stored.column(name).type)]
        texts = [build.named(build.text(build.column(name)), name) for name in flat]
        return (
            self._engine.query(build.select(texts, draft.stored.name).limit(_SAMPLE_ROWS)).to_pydict()
            if flat
            else {}
        )

    def _toml(self, draft: _Draft) -> str:
        connection = _toml_key(self._project.connection_name)
        blocks = {
            f"[on.{connection}]": draft.settings,
            f"[on.{connection}.tables.{_toml_key(draft.table.short_name)}]": draft.spec,
        }
        return "\n".join(
            "".join(
                [f"{heading}\n", *(f"{name} = {_toml_value(value)}\n" for name, value in settings.items())]
            )
            for heading, settings in blocks.items()
            if settings
        )


def _without_database(table: str) -> str:
    return table.lower().rpartition(".")[2]


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml_value(name)


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return (
            f"{{ {', '.join(f'{_toml_key(name)} = {_toml_value(inner)}' for name, inner in value.items())} }}"
        )
    return json.dumps(value, ensure_ascii=False)
