"""Days that only the rows can tell: those on which a partition reads a zipper, and those to be built."""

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
from sqlkit.runs.freshness.inputs import Input, expanded_select, periods_in, span_of, tables_of
from sqlkit.sql import build
from sqlkit.sql.analysis.partition_dependencies import ANY_PARTITION, generalize, sources_by_target
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import Slice
from sqlkit.staging.fingerprint import NO_ROWS
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import HistoryTable, Timeline

GUESSED = "?"
"""Among a partition's days: the SQL did not tell them, so they are those of its own period."""
UP_TO = "<"
"""Before a day: the partition may read the versions of any day up to that one."""
_DAY = Period("yyyyMMdd")
_FIRST_TIMELINE = "first timeline"
_DAY_TEXT = "sqlkit_day"
_MARGIN = timedelta(days=400)
_PARTITION = build.literal(ANY_PARTITION)


def versions_read(
    contents: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    source: Input,
    partitions: Collection[str],
    line: Timeline,
) -> dict[str, dict[str, str]]:
    """Return, for each partition, a fingerprint of the versions that are valid on each day that it reads."""
    assert source.as_of_join
    days_by_partition = days_read(contents, task, inputs, source.as_of_join, partitions)
    valid = _valid_on(line, set().union(*days_by_partition.values()))
    return {
        partition: condense({day: valid[day] for day in days}) | dict.fromkeys(days & {GUESSED}, NO_ROWS)
        for partition, days in days_by_partition.items()
    }


def first_timeline(contents: TableFingerprints, history: HistoryTable) -> Timeline | None:
    """The zipper before its first noted merge, for builds that are too old to say what they saw of it."""
    noted = contents.ledger.cached_fingerprints(
        contents.project.connection_name, _FIRST_TIMELINE, history.stored_target.name
    )
    return list(map(tuple, json.loads(noted[""][1]))) if noted else None


def note_first_timeline(contents: TableFingerprints, history: HistoryTable) -> None:
    if first_timeline(contents, history) is None:
        place = (contents.project.connection_name, _FIRST_TIMELINE, history.stored_target.name)
        contents.ledger.cache_fingerprints(*place, {"": ("", json.dumps(history.timeline(contents)))})


def _cumulative(line: Timeline) -> Timeline:
    """As `line`, but each fingerprint covers the earlier days too."""
    found, running, last = [], hashlib.sha256(), NO_ROWS
    for day, held in line:
        if held != last:
            running.update(f"{day} {held} ".encode())
            found.append((day, running.hexdigest()[:16]))
        last = held
    return found


def _valid_on(line: Timeline, days: Iterable[str]) -> dict[str, str]:
    """Return a fingerprint of the versions that are valid on each day, or on all days `UP_TO` it."""
    cumulative = _cumulative(line)

    def fingerprint(day: str) -> str:
        steps = cumulative if day.startswith(UP_TO) else line
        position = bisect_right(steps, day.removeprefix(UP_TO), key=lambda step: step[0])
        return steps[position - 1][1] if position and day != GUESSED else NO_ROWS

    return {day: fingerprint(day) for day in days}


def changed_days(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Of two readings of a zipper. The days that only one has came or went with another source's rows."""
    return sorted(day for day in before.keys() & after.keys() if day and before[day] != after[day])


def likely_affected(
    task: Task, use: AsOfJoin, partitions: Iterable[str], unmerged: Collection[str]
) -> list[str]:
    """The partitions that a merge of these days is likely to change. Only the merge itself can tell."""
    if not (unmerged and (period := task.period)):
        return []
    first = period.format(use.history.period.start(min(unmerged)))
    return [partition for partition in partitions if partition >= first]


def days_read(
    contents: TableFingerprints,
    task: Task,
    inputs: Sequence[Input],
    use: AsOfJoin,
    partitions: Collection[str],
) -> dict[str, set[str]]:
    """The days, as yyyyMMdd, on which each partition looks at the zipper."""
    sources = {each.name: each for each in inputs if each.role == "partitions" and each.condition}
    labels = {name: contents.partition_values(each.stored) for name, each in sources.items()}
    reads = {name: each.partitions_read(partitions, labels[name]) for name, each in sources.items()}
    found: dict[str, set[str]] = {partition: set() for partition in partitions}
    untold = set() if use.plain else set(partitions)
    for moment in use.moments:
        read = reads.get(moment.source or "") or {partition: [partition] for partition in partitions}
        wanted = set().union(*read.values())
        days = _days_at(contents, moment, sources.get(moment.source or ""), wanted, use.history.inclusive_end)
        for partition in partitions:
            if days.keys() >= set(read[partition]):
                found[partition].update(*(days[label] for label in read[partition]))
            else:
                beside = (label for each in reads.values() for label in each[partition])
                found[partition].update([GUESSED], *map(_days_of, {partition, *beside}))
                untold.add(partition)
    for partition in untold:
        found[partition].add(UP_TO + max([*found[partition] - {GUESSED}, *_days_of(partition)], default=""))
    # What has lost all its sources cannot be built again.
    span = span_of(label for name, each in labels.items() if not sources[name].own for label in each)
    oldest = task.period.format(span[0]) if span and task.period else ""
    return {
        partition: days if partition >= oldest or any(each[partition] for each in reads.values()) else set()
        for partition, days in found.items()
    }


def partitions_in_source_rows(contents: TableFingerprints, task: Task, inputs: Sequence[Input]) -> set[str]:
    """For a task that takes its partition from a column: those that its sources have rows for."""
    period, project = task.period, task.project
    if not (period and task.select) or any(each.has_dated_files for each in inputs):
        return set()
    if not (probes := day_probes(expanded_select(task), tables_of(task, inputs))):
        return set()
    some = period.format(date(2000, 1, 1))

    def work_out(_: Collection[str]) -> dict[str, str]:
        found = set[str]()
        labels = [
            label for e in inputs if e.role == "partitions" for label in contents.partition_values(e.stored)
        ]
        with external_tables(contents.engine, project, task.read_tables):
            for probe, test in probes:
                for text in (each for each in probe.find_all(exp.Literal) if each.is_string):
                    text.set("this", text.this.replace(ANY_PARTITION, some))
                values = {
                    v for row in contents.fetch(_ends_of_days(probe)).to_pylist() for v in row.values() if v
                }
                found |= _periods_of(period, values, test, span_of(labels))
        return {"": json.dumps(sorted(found))}

    try:
        stamp = {"": contents.digest_of(inputs)}
        found = contents.cached(task.stored_target.name, ("days built", task.recipe), stamp, work_out)
    except ConnectError:
        raise
    except (EngineError, InputError):
        # A run of the task says better what is wrong with its SQL or its files.
        return set()
    return set(json.loads(found[""]))


def _days_at(
    contents: TableFingerprints, moment: Moment, source: Input | None, labels: set[str], inclusive: bool
) -> dict[str, list[str]]:
    """Per partition of the moment's table, or else of the task. Those that cannot be told are left out."""
    value = moment.value
    if value is None or (moment.source and source is None) or not labels:
        return {}
    if source is None:
        return _days_by_label(value, labels)
    table = contents.project.tables.get(source.name, source.stored)
    column = table.partition_by[0]
    if all(each.name.lower() == column.lower() for each in value.find_all(exp.Column)):
        return _days_by_label(
            value.transform(lambda n: _PARTITION.copy() if isinstance(n, exp.Column) else n), labels
        )

    def work_out(unknown: Collection[str]) -> dict[str, str]:
        where = Slice.of_partitions(column, sorted(unknown)).condition(table)
        rows = moment.beside(column, build.select([exp.Star()], table.name, where))
        outputs = [build.named(build.text(build.column(column)), "label"), _day_text(build.column(VALUE))]
        found: dict[str, set[str]] = {label: set() for label in unknown}
        for label, text in map(
            dict.values, contents.fetch(build.select(outputs, rows).distinct()).to_pylist()
        ):
            found[label].update(filter(None, [_digits(text or "")]))
        return {label: json.dumps(sorted(days)) for label, days in found.items()}

    [stamps] = contents.fingerprints([(source.stored, labels)])
    shape = ("days", value.sql("hive"), contents.project.mapping(table).spec)
    try:
        found = contents.cached(source.stored.name, shape, stamps, work_out)
    except ConnectError:
        raise
    except (EngineError, InputError):
        return {}
    # As text, a time of day comes after an inclusive end on that day, so the end itself counts too.
    return {label: json.loads(found.get(label, "[]")) + [GUESSED] * inclusive for label in labels}


def _days_by_label(value: exp.Expr, labels: Collection[str]) -> dict[str, list[str]]:
    if value == _PARTITION:
        return {label: days for label in labels if len(days := _days_of(label)) == 1}
    if not (span := span_of(labels)):
        return {}
    digits = build.call("regexp_replace", build.text(value.copy()), *map(build.literal, ("[^0-9]", "")))
    day = build.call("substr", digits, build.literal(1), build.literal(8))
    found = sources_by_target(generalize(build.column(VALUE).eq(day)), labels, _around(_DAY, span))
    return {label: days for label, days in found.items() if len(days) == 1}


def _ends_of_days(probe: exp.Select) -> exp.Select:
    """The first and the last value of each day, as text."""
    text = build.named(build.text(build.column(VALUE)), VALUE)
    rows = build.select([_day_text(build.column(VALUE)), text], probe)
    ends = [build.named(end(this=build.column(VALUE)), f"sqlkit_{end.key}") for end in (exp.Min, exp.Max)]
    return build.select(ends, rows, group_by=[build.column(_DAY_TEXT)])


def _periods_of(
    period: Period, values: Collection[str], test: exp.Expr | None, sources: tuple[date, date] | None
) -> set[str]:
    """The partitions that these values pass the test for. `sources` spans the sources' partitions."""
    own = {}
    for value in values:
        with suppress(InputError):
            # An open end is no day to be built.
            if not (digits := _digits(value)).startswith("9999"):
                own[value] = period.normalize(digits[: {"day": 8, "month": 6, "year": 4}[period.unit]])
    if test is None or not (span := span_of(own.values()) or sources):
        return set(own.values())
    candidates, passed = _around(period, span), dict[str, list[str]]()
    for partition, matches in sources_by_target(generalize(test), candidates, values).items():
        for value in matches:
            passed.setdefault(value, []).append(partition)
    found, last = set[str](), period.format(max(span[1], (sources or span)[1]))
    for value in values:
        partitions = sorted(passed.get(value, ()))
        if len(partitions) == 1:
            found.update(partitions)
        elif value in own and 0 < len(partitions) < len(candidates):
            # A window over several days goes only as far as its source.
            found.update(partitions[:1], (each for each in partitions if each <= last))
        elif value in own:
            found.add(own[value])
    return found


def _around(period: Period, span: tuple[date, date]) -> list[str]:
    first, last = max(span[0], date(1002, 1, 1)), min(span[1], date(9998, 1, 1))
    return periods_in(period, first - _MARGIN, max(first, last) + _MARGIN)


def _days_of(label: str) -> list[str]:
    span = span_of([label])
    return _DAY.between(*span) if span else []


def _day_text(value: exp.Expr) -> exp.Expr:
    start = exp.func("substring", build.text(value.copy()), build.literal(1), build.literal(10))
    return build.named(start, _DAY_TEXT)


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)[:8]
