"""Find from source rows which days a partition reads from a history table, and which days to build."""

import hashlib
import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta

from sqlglot import exp

from sqlkit.engines import ConnectError
from sqlkit.engines.external_tables import external_tables
from sqlkit.errors import EngineError, InputError
from sqlkit.runs.freshness.date_conditions import VALUE, AsOfJoin, Moment, day_probes
from sqlkit.runs.freshness.fingerprints import TableFingerprints, condense
from sqlkit.runs.freshness.inputs import Input, expanded_select, input_tables, periods_in, span_of
from sqlkit.sql import build
from sqlkit.sql.analysis.partition_dependencies import (
    ANY_DAY,
    ANY_HOUR,
    ANY_PARTITION,
    PLACEHOLDERS,
    generalize,
    sources_by_target,
)
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import PeriodColumns
from sqlkit.staging.fingerprint import NO_ROWS
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import HistoryTable, Timeline

GUESSED = "?"
"""A marker among a partition's days: the SQL does not give them, so its own period's days are used."""
UP_TO = "<"
"""A prefix of a day: the partition may read the versions of any day up to that one."""
_DAY = Period("yyyyMMdd")
_FIRST_TIMELINE = "first timeline"
_DAY_TEXT = "sqlkit_day"
_MARGIN, _HOURS_MARGIN = timedelta(days=400), timedelta(days=2)
_DIGITS = {"hour": 10, "day": 8, "month": 6, "year": 4}
_PARTITION = build.literal(ANY_PARTITION)


def versions_read(
    tables: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    source: Input,
    partitions: Collection[str],
    timeline: Timeline,
) -> dict[str, dict[str, str]]:
    """Return, for each partition, a fingerprint of the versions that are valid on each day that it reads."""
    assert source.as_of_join
    days_by_partition = _days_read(tables, task, inputs, source.as_of_join, partitions)
    valid = _valid_on(timeline, set().union(*days_by_partition.values()))
    return {
        partition: condense({day: valid[day] for day in days}) | dict.fromkeys(days & {GUESSED}, NO_ROWS)
        for partition, days in days_by_partition.items()
    }


def first_timeline(tables: TableFingerprints, history: HistoryTable) -> Timeline | None:
    """Return the timeline before the first recorded merge, for old builds that recorded no versions."""
    stored = tables.ledger.cached_fingerprints(
        tables.project.connection_name, _FIRST_TIMELINE, history.stored_target.name
    )
    return list(map(tuple, json.loads(stored[""][1]))) if stored else None


def record_first_timeline(tables: TableFingerprints, history: HistoryTable) -> None:
    if first_timeline(tables, history) is None:
        cache_id = (tables.project.connection_name, _FIRST_TIMELINE, history.stored_target.name)
        tables.ledger.cache_fingerprints(*cache_id, {"": ("", json.dumps(history.timeline(tables)))})


def _cumulative(timeline: Timeline) -> Timeline:
    """Return the timeline with each fingerprint also covering all earlier days."""
    steps, running, last = [], hashlib.sha256(), NO_ROWS
    for day, fingerprint in timeline:
        if fingerprint != last:
            running.update(f"{day} {fingerprint} ".encode())
            steps.append((day, running.hexdigest()[:16]))
        last = fingerprint
    return steps


def _valid_on(timeline: Timeline, days: Iterable[str]) -> dict[str, str]:
    """Return a fingerprint of the versions that are valid on each day, or on all days `UP_TO` it."""
    cumulative = _cumulative(timeline)

    def fingerprint(day: str) -> str:
        steps = cumulative if day.startswith(UP_TO) else timeline
        position = bisect_right(steps, day.removeprefix(UP_TO), key=lambda step: step[0])
        return steps[position - 1][1] if position and day != GUESSED else NO_ROWS

    return {day: fingerprint(day) for day in days}


def changed_days(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Return the days whose fingerprints differ. A day on one side only is due to another source's rows."""
    return sorted(day for day in before.keys() & after.keys() if day and before[day] != after[day])


def likely_affected(
    task: Task, join: AsOfJoin, partitions: Iterable[str], unmerged: Collection[str]
) -> list[str]:
    """Return the partitions that a merge of these days is likely to change. Only the merge can be sure."""
    if not (unmerged and (period := task.period)):
        return []
    first = period.format(join.history.period.start_time(min(unmerged)))
    return [partition for partition in partitions if partition >= first]


def _days_read(
    tables: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    join: AsOfJoin,
    partitions: Collection[str],
) -> dict[str, set[str]]:
    """Return the days, as yyyyMMdd, on which each partition reads the history table."""
    sources = {source.name: source for source in inputs if source.role == "partitions" and source.condition}
    labels = {name: tables.partition_values(source.stored) for name, source in sources.items()}
    reads = {name: source.partitions_read(partitions, labels[name]) for name, source in sources.items()}
    by_partition: dict[str, set[str]] = {partition: set() for partition in partitions}
    uncertain = set() if join.plain else set(partitions)
    for moment in join.moments:
        read = reads.get(moment.source or "") or {partition: [partition] for partition in partitions}
        wanted = set().union(*read.values())
        days = _days_at(tables, moment, sources.get(moment.source or ""), wanted, join.history.inclusive_end)
        for partition in partitions:
            if days.keys() >= set(read[partition]):
                by_partition[partition].update(*(days[label] for label in read[partition]))
            else:
                source_labels = (label for by_target in reads.values() for label in by_target[partition])
                by_partition[partition].update([GUESSED], *map(_days_of, {partition, *source_labels}))
                uncertain.add(partition)
    for partition in uncertain:
        by_partition[partition].add(
            UP_TO + max([*by_partition[partition] - {GUESSED}, *_days_of(partition)], default="")
        )
    # A partition whose sources have all been dropped cannot be built again.
    span = span_of(
        label for name, values in labels.items() if not sources[name].is_target for label in values
    )
    oldest = task.period.format(span[0]) if span and task.period else ""
    return {
        partition: days if partition >= oldest or any(read[partition] for read in reads.values()) else set()
        for partition, days in by_partition.items()
    }


def partitions_in_source_rows(tables: TableFingerprints, task: Task, inputs: Sequence[Input]) -> set[str]:
    """Return the partitions that the sources have rows for, if the task takes its partition from a column."""
    period, project = task.period, task.project
    if not (period and task.select) or any(source.has_dated_files for source in inputs):
        return set()
    if not (probes := day_probes(expanded_select(task), input_tables(task, inputs))):
        return set()
    day = date(2000, 1, 1)
    examples = {
        ANY_PARTITION: period.format(day),
        ANY_DAY: period.of_first_column.format(day),
        ANY_HOUR: "00",
    }

    def compute(_: Collection[str]) -> dict[str, str]:
        partitions = set[str]()
        labels = [
            label
            for source in inputs
            if source.role == "partitions"
            for label in tables.partition_values(source.stored)
        ]
        with external_tables(tables.engine, project, task.read_tables):
            for probe, test in probes:
                for text in (node for node in probe.find_all(exp.Literal) if node.is_string):
                    text.set("this", PLACEHOLDERS.sub(lambda match: examples[match[0]], text.this))
                values = {
                    v
                    for row in tables.fetch(_ends_of_days(probe, period)).to_pylist()
                    for v in row.values()
                    if v
                }
                partitions |= _periods_of(period, values, test, span_of(labels))
        return {"": json.dumps(sorted(partitions))}

    try:
        stamp = {"": tables.inputs_digest(inputs)}
        partitions = tables.cached(task.stored_target.name, ("days built", task.recipe), stamp, compute)
    except ConnectError:
        raise
    except (EngineError, InputError):
        # A run of the task reports more clearly what is wrong with its SQL or its files.
        return set()
    return set(json.loads(partitions[""]))


def _days_at(
    tables: TableFingerprints, moment: Moment, source: Input | None, labels: set[str], inclusive: bool
) -> dict[str, list[str]]:
    """Return a moment's days for each partition of its table, or of the task. Unknown ones are left out."""
    value = moment.value
    if value is None or (moment.source and source is None) or not labels:
        return {}
    if source is None:
        return _days_by_label(value, labels)
    table = tables.project.tables.get(source.name, source.stored)
    column, columns = table.partition_by[0], PeriodColumns.of(table)
    if all(used.name.lower() == column.lower() for used in value.find_all(exp.Column)):
        day = build.literal(ANY_DAY) if columns.has_hour else _PARTITION
        return _days_by_label(
            value.transform(lambda n: day.copy() if isinstance(n, exp.Column) else n), labels
        )

    def compute(unknown: Collection[str]) -> dict[str, str]:
        where = columns.slice(sorted(unknown)).condition(table)
        rows = moment.select_with(columns.names, build.select([exp.Star()], table.name, where))
        outputs = [build.named(columns.label, "label"), _day_text(build.column(VALUE))]
        by_label: dict[str, set[str]] = {label: set() for label in unknown}
        for label, text in map(dict.values, tables.fetch(build.select(outputs, rows).distinct()).to_pylist()):
            by_label[label].update(filter(None, [_digits(text or "")]))
        return {label: json.dumps(sorted(days)) for label, days in by_label.items()}

    [stamps] = tables.fingerprints([(source.stored, labels)])
    cache_key = ("days", value.sql("hive"), tables.project.mapping(table).spec)
    try:
        by_label = tables.cached(source.stored.name, cache_key, stamps, compute)
    except ConnectError:
        raise
    except (EngineError, InputError):
        return {}
    # As text, a time of day comes after an inclusive end on that day, so the end itself counts too.
    return {label: json.loads(by_label.get(label, "[]")) + [GUESSED] * inclusive for label in labels}


def _days_by_label(value: exp.Expr, labels: Collection[str]) -> dict[str, list[str]]:
    if value == _PARTITION:
        return {label: days for label in labels if len(days := _days_of(label)) == 1}
    if not (span := span_of(labels)):
        return {}
    digits = build.call("regexp_replace", build.text(value.copy()), *map(build.literal, ("[^0-9]", "")))
    day = build.call("substr", digits, build.literal(1), build.literal(8))
    by_label = sources_by_target(generalize(build.column(VALUE).eq(day)), labels, _around(_DAY, span))
    return {label: days for label, days in by_label.items() if len(days) == 1}


def _ends_of_days(probe: exp.Select, period: Period) -> exp.Select:
    """Return a query of the first and the last value of each day or hour, as text."""
    text = build.named(build.text(build.column(VALUE)), VALUE)
    rows = build.select([_day_text(build.column(VALUE), 13 if period.unit == "hour" else 10), text], probe)
    ends = [build.named(end(this=build.column(VALUE)), f"sqlkit_{end.key}") for end in (exp.Min, exp.Max)]
    return build.select(ends, rows, group_by=[build.column(_DAY_TEXT)])


def _periods_of(
    period: Period, values: Collection[str], test: exp.Expr | None, sources: tuple[date, date] | None
) -> set[str]:
    """Return the partitions that these values pass the test for. `sources` spans the sources' partitions."""
    own_period = {}
    for value in values:
        with suppress(InputError):
            # An open end is not a day to build.
            if not (digits := _digits(value, _DIGITS[period.unit])).startswith("9999"):
                own_period[value] = period.ends(digits)[0]
    if test is None or not (span := span_of(own_period.values()) or sources):
        return set(own_period.values())
    candidates, passed = _around(period, span), dict[str, list[str]]()
    for partition, matches in sources_by_target(generalize(test), candidates, values).items():
        for value in matches:
            passed.setdefault(value, []).append(partition)
    result, last = set[str](), period.ends(max(span[1], (sources or span)[1]))[1]
    for value in values:
        partitions = sorted(passed.get(value, ()))
        if len(partitions) == 1:
            result.update(partitions)
        elif value in own_period and 0 < len(partitions) < len(candidates):
            # A window over several days goes only as far as its source.
            result.update(partitions[:1], (later for later in partitions if later <= last))
        elif value in own_period:
            result.add(own_period[value])
    return result


def _around(period: Period, span: tuple[date, date]) -> list[str]:
    first, last = max(span[0], date(1002, 1, 1)), min(span[1], date(9998, 1, 1))
    margin = _HOURS_MARGIN if period.unit == "hour" else _MARGIN
    return periods_in(period, first - margin, max(first, last) + margin)


def _days_of(label: str) -> list[str]:
    span = span_of([label])
    return _DAY.between(*span) if span else []


def _day_text(value: exp.Expr, length: int = 10) -> exp.Expr:
    start = exp.func("substring", build.text(value.copy()), build.literal(1), build.literal(length))
    return build.named(start, _DAY_TEXT)


def _digits(text: str, count: int = 8) -> str:
    return re.sub("[^0-9]", "", text)[:count]
