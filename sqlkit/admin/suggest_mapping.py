"""Propose the mapping under which a table that another job made suits its task."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import pyarrow as pa

from sqlkit.admin import name_matching
from sqlkit.admin.diagnostics import Diagnostic
from sqlkit.engines import ConnectError, Engine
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
    table: Table
    found: Table
    spec: dict[str, Any]
    settings: dict[str, str | bool] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    status: Literal["problem", "note"] = "problem"

    @property
    def mapping(self) -> TableMapping:
        return TableMapping(self.table, msgspec.convert(self.spec, MappingSpec))

    @property
    def missing(self) -> list[str]:
        mapping = self.mapping
        return [c.name for c in mapping.present if not self.found.find(mapping.stored_name(c.name))]

    @property
    def extra(self) -> list[str]:
        mapping = self.mapping
        return [n for n in self.found.names if not mapping.stored.find(n) and n.lower() not in mapping.extra]

    def rename(self, pairs: Mapping[str, str]) -> None:
        if pairs:
            self.spec["columns"] = {**self.spec.get("columns", {}), **pairs}
            self.reasons += [f"{ours} seems to be {theirs}" for ours, theirs in pairs.items()]


class Proposer:
    def __init__(self, project: Project, engine: Engine, tasks: Sequence[Task]) -> None:
        self._project, self._engine, self._tasks = project, engine, tasks

    def remark_on(self, table: Table) -> Diagnostic | None:
        """None if no mapping would suit the table better than the one that it has."""
        writer = next((task for task in self._tasks if task.target == table), None)
        task = writer or next((task for task in self._tasks if table in task.read_tables), None)
        if not task or (table.external and self._engine.embedded) or not (draft := self._find(table)):
            return None
        if not table.external:
            self._match_columns(draft, writer)
            if odd := self._odd_partitions(draft):
                return Diagnostic(draft.found.short_name, "problem", odd)
        if writer and writer.history and (odd := self._match_dates(draft, writer.history)):
            return Diagnostic(draft.found.short_name, "problem", odd)
        for column, labels in writer.label_columns.items() if writer else ():
            if {column, *table.partition_by}.isdisjoint(draft.missing):
                self._match_labels(draft, column, labels)
        self._settle_the_rest(draft, writer)
        if not draft.reasons:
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
        mapping = self._project.mapping(table)
        name, spec = mapping.stored.name, msgspec.to_builtins(mapping.spec)
        if not self._engine.exists(name):
            return next(self._lookalikes(table, spec), None)
        # `setup`, or a page on the embedded engine, may have made an empty table beside the real one.
        if not (mapping.spec.name or table.external or self._has_rows(name)):
            for other in self._lookalikes(table, spec):
                if self._has_rows(other.found.name):
                    return replace(other, status="note", reasons=["ours is empty", *other.reasons])
        return _Draft(table, self._engine.describe(name), spec)

    def _has_rows(self, name: str) -> bool:
        return bool(self._engine.query(build.select([build.literal(1)], name).limit(1)).num_rows)

    def _lookalikes(self, table: Table, spec: dict[str, Any]) -> Iterator[_Draft]:
        own, taken = _bare(table.name), {_bare(name) for name in self._project.tables}
        names = [name for name in self._unused_tables if _bare(name) == own or _bare(name) not in taken]
        for name in sorted(names, key=lambda name: -name_matching.likeness(_bare(name), own))[:_CANDIDATES]:
            try:
                found = self._engine.describe(name)
            except ConnectError:
                raise
            except EngineError:
                continue
            if self._could_be(table, found):
                reason = f"it seems to be {found.short_name}"
                yield _Draft(table, found, {**spec, "name": found.short_name}, reasons=[reason])

    def _could_be(self, table: Table, found: Table) -> bool:
        pairs = name_matching.pair_up(table.names, found.names)
        if self._engine.embedded:
            # Its tables have no partitions of their own, so only the column tells.
            laid_out_alike = pairs.keys() >= set(table.partition_by) or _bare(found.name) == _bare(table.name)
        else:
            laid_out_alike = len(found.partition_by) == len(table.partition_by)
        return laid_out_alike and len(pairs) * 2 > len(table.names)

    def _match_columns(self, draft: _Draft, writer: Task | None) -> None:
        pairs = zip(draft.table.partition_by, draft.found.partition_by, strict=False)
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
                name_matching.pair_up(ours, (n for n in draft.extra if draft.found.column(n).type == kind))
            )

    def _odd_partitions(self, draft: _Draft) -> str | None:
        period = draft.table.period
        if not period or set(draft.table.partition_by) & set(draft.missing):
            return None
        values = [first for first, *_ in self._engine.partitions(draft.mapping.stored)]
        if any(map(period.matches, values)) or not (found := name_matching.spelling(values)):
            return None
        return (
            f"Its partitions are spelt {found.pattern}, not {period.pattern}. "
            f"Change 'sqlkit.partition.format' of {draft.table.short_name} in tables/."
        )

    def _match_dates(self, draft: _Draft, history: HistoryTable) -> str | None:
        """Says so if no mapping can give the versions their days."""
        start, end = (draft.mapping.stored_name(name) for name in (history.start, history.end))
        if not (draft.found.find(start) and draft.found.find(end)):
            names = f"{history.start} and {history.end}"
            return f"No columns seem to be {names}. Name them under columns. {_DAYS_ONLY}"
        sample = self._sample(draft, [start, end])
        if not (period := name_matching.spelling(sample[start])) or period.unit != "day":
            odd = next(filter(None, sample[start]), None)
            return f"{start} holds '{odd}'. {_DAYS_ONLY}" if odd and not history.dates.matches(odd) else None
        marks = Counter(filter(name_matching.is_far, sample[end]))
        usual = next((mark for mark, _ in marks.most_common() if mark), None)
        if period != history.dates:
            usual = usual or period.normalize("9999-12-31")
            draft.settings["date_format"] = period.pattern
            draft.reasons.append(f"its days are spelt {period.pattern}")
        if usual and usual != history.open_end:
            draft.settings["open_end"] = usual
            draft.reasons.append(f"open versions end {usual}")
        if set(marks) == {None} and history.end not in draft.spec.get("null_means", {}):
            draft.spec["null_means"] = {
                **draft.spec.get("null_means", {}),
                history.end: usual or history.open_end,
            }
            draft.reasons.append("an open version has NULL for its end")
        if not marks and "" in sample[end] and history.end not in (labels := draft.spec.get("labels", {})):
            draft.spec["labels"] = {**labels, history.end: {usual or history.open_end: ""}}
            draft.reasons.append("an open version has an empty end")
        self._match_ends(draft, history, period, usual)
        return None

    def _match_ends(self, draft: _Draft, history: HistoryTable, period: Period, open_end: str | None) -> None:
        mapping = draft.mapping
        found = {name: draft.found.find(mapping.stored_name(name)) for name in history.tracked}
        if draft.missing or any(not c or c.type != history.target.column(n).type for n, c in found.items()):
            return
        inclusive = history.has_inclusive_ends(self._engine, mapping.view(draft.found.name), period, open_end)
        if inclusive not in (None, history.inclusive_end):
            draft.settings["inclusive_end"] = not history.inclusive_end
            when = "the day before" if inclusive else "on the day that"
            draft.reasons.append(f"a version ends {when} the next one starts")

    def _match_labels(self, draft: _Draft, column: str, our_labels: Sequence[str]) -> None:
        mapping = draft.mapping
        if not pa.types.is_string(draft.table.column(column).type):
            return
        found, count = self._engine.partitions(mapping.stored), _PARTITIONS_AT_EACH_END
        ends = Slice(mapping.stored.partition_by, tuple(sorted({*found[:count], *found[-count:]})))
        label = build.named(mapping.read(draft.table.column(column)), "label")
        query = build.select([label], mapping.stored.name, ends.condition(mapping.stored)).distinct()
        labels = draft.spec.get("labels", {}).get(column, {})
        for ours, theirs in name_matching.labels(
            list(our_labels), self._engine.query(query)[0].drop_null().to_pylist()
        ).items():
            known = labels.get(ours, [])
            spellings = [*([known] if isinstance(known, str) else known), *theirs]
            labels[ours] = spellings if len(spellings) > 1 else spellings[0]
            draft.spec["labels"] = {**draft.spec.get("labels", {}), column: labels}
            draft.reasons.append(f"{ours} is spelt {' and '.join(map(repr, theirs))}")

    def _settle_the_rest(self, draft: _Draft, writer: Task | None) -> None:
        # The embedded warehouse adds a newly defined column by itself.
        grows = self._engine.embedded and not draft.extra and not draft.reasons
        grows = grows and self._project.connection(self._project.connection_name).may_write(draft.found.name)
        if draft.table.external or grows:
            return
        if absent := [name for name in draft.missing if name not in draft.table.partition_by]:
            draft.spec["absent"] = [*draft.spec.get("absent", []), *absent]
            draft.reasons.append(f"it has no column {', '.join(absent)}")
        if writer and (extra := [name for name in draft.extra if name not in draft.found.partition_by]):
            draft.spec["keep"] = [*draft.spec.get("keep", []), *extra]
            draft.reasons.append(f"a write would blank {', '.join(extra)}")

    def _sample(self, draft: _Draft, names: Sequence[str]) -> name_matching.Sample:
        flat = [name for name in names if not pa.types.is_nested(draft.found.column(name).type)]
        texts = [build.named(build.text(build.column(name)), name) for name in flat]
        return (
            self._engine.query(build.select(texts, draft.found.name).limit(_SAMPLE_ROWS)).to_pydict()
            if flat
            else {}
        )

    def _toml(self, draft: _Draft) -> str:
        connection = _key(self._project.connection_name)
        blocks = {
            f"[on.{connection}]": draft.settings,
            f"[on.{connection}.tables.{_key(draft.table.short_name)}]": draft.spec,
        }
        return "\n".join(
            "".join([f"{heading}\n", *(f"{name} = {_value(value)}\n" for name, value in settings.items())])
            for heading, settings in blocks.items()
            if settings
        )


def _bare(table: str) -> str:
    return table.lower().rpartition(".")[2]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(name)} = {_value(inner)}' for name, inner in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)
