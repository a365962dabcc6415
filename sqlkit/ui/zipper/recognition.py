"""Judge from its rows how a script's table keeps versions: its dates, its open end, its key and its ends."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

import pyarrow as pa
from msgspec import structs
from sqlglot import exp

from sqlkit.admin.name_matching import detect_period, is_open_end
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import Fetch
from sqlkit.tasks.zipper import adoption
from sqlkit.tasks.zipper.config import BEFORE, FROM
from sqlkit.tasks.zipper.in_scripts import ScriptHistory
from sqlkit.tasks.zipper.versioned_table import ZipperPage
from sqlkit.ui.queries import column_text, equals

_SAMPLE = 1_000
_MAX_KEY_COLUMNS = 3
# Damage gives a few keys several open versions. A column that is not the whole key gives that to many.
_MAX_AMBIGUOUS = 0.1
_ID = re.compile(r"(^|_)(id|key|no|code|sk|num)$", re.IGNORECASE)
_NAME = re.compile(r"(^|_)name$", re.IGNORECASE)


class UnrecognisedError(InputError):
    """The rows do not show how the table keeps versions."""


@dataclass
class ScriptVersions:
    """A `VersionedTable` that a script builds. All columns but its key and dates count as tracked."""

    target: Table
    rows: build.Source
    key: list[str]
    tracked: list[str]
    untracked: list[str]
    attributes: list[str]
    start: str
    end: str
    dates: Period
    open_end: str
    inclusive_end: bool
    page: ZipperPage
    partition: str | None
    """The partition that is shown, if each day's partition holds the whole history."""
    has_gaps: bool = True


def recognise(history: ScriptHistory, fetch: Fetch) -> ScriptVersions | None:
    """Return the table's versions, or None if it has no rows yet."""
    table, start, end = history.table, history.start, history.end
    if not (starts := _commonest(table, start, fetch)):
        return None
    if not (dates := detect_period(starts)) or dates.unit != "day":
        raise UnrecognisedError(f"{start} of {table.short_name} does not hold days.")
    ends = _commonest(table, end, fetch)
    marks = [mark for mark in ends if is_open_end(mark or None)]
    if not marks:
        raise UnrecognisedError(f"No {end} of {table.short_name} is open, as 9999-12-31 is.")
    if (end_format := detect_period(ends)) and end_format != dates:
        raise UnrecognisedError(f"{start} and {end} of {table.short_name} have different formats.")
    open_end = next(filter(None, marks), dates.normalize("9999-12-31"))
    partition = _whole_partition(history, fetch)
    target, rows = _as_versions(history, marks, open_end, partition)
    dated = [
        name for name in table.partition_by if name not in history.key and _holds_dates(table, name, fetch)
    ]
    others = [
        c.name for c in table.columns if c.name not in (start, end, *dated) and not pa.types.is_nested(c.type)
    ]
    versions = ScriptVersions(
        target, rows, history.key, [], [], [], start, end, dates, open_end, False, history.page, partition
    )
    versions.key = history.key or _find_key(versions, others, fetch)
    versions.tracked = versions.attributes = [name for name in others if name not in versions.key]
    if not versions.tracked:
        raise UnrecognisedError(f"{table.short_name} has no column to show beside its key and its dates.")
    if taken := {FROM, BEFORE}.intersection(map(str.lower, others)):
        raise UnrecognisedError(f"{min(taken)} of {table.short_name} must be its start or its end.")
    named = next(filter(_NAME.search, versions.tracked), None)
    versions.page = structs.replace(history.page, name=history.page.name or named)
    stated = history.page.inclusive_end
    versions.inclusive_end = _has_inclusive_ends(versions, fetch) if stated is None else stated
    return versions


def _commonest(table: Table, name: str, fetch: Fetch) -> list[str | None]:
    """Return a column's values as text, the most common first."""
    value, count = column_text(table, name), build.named(build.count(), "sqlkit_rows")
    query = build.select([build.named(value, "sqlkit_value"), count], table.name, group_by=[value])
    order = build.descending(build.columns(["sqlkit_rows", "sqlkit_value"]))
    return list(fetch(query.order_by(*order).limit(_SAMPLE))[0].to_pylist())


def _holds_dates(table: Table, name: str, fetch: Fetch) -> bool:
    values = _commonest(table, name, fetch)
    return bool(detect_period(values)) or all(map(is_open_end, values))


def _whole_partition(history: ScriptHistory, fetch: Fetch) -> str | None:
    """Return the last partition, if the partitions are days that each hold a copy of the history."""
    table = history.table
    if not table.partition_by or (column := table.partition_by[0]) in (history.start, history.end):
        return None
    labels = _commonest(table, column, fetch)
    if any(label and is_open_end(label) for label in labels) or not detect_period(labels):
        return None
    # In such a copy, some versions are older than their partition, and the last one is the largest.
    values = {"label": column_text(table, column), "start": column_text(table, history.start)}
    query = packaged_query(__file__, "older_than_partition").bind(values, {"versions": table.name})
    [(last, older)] = map(dict.values, fetch(query).to_pylist())
    return str(last) if older and last == labels[0] else None


def _as_versions(
    history: ScriptHistory, marks: list[str | None], open_end: str, partition: str | None
) -> tuple[Table, build.Source]:
    """Return the table and its rows with one open end, though some have NULL, '' or another far day."""
    table = history.table
    if marks == [open_end] and not partition:
        return table, table.name
    end = column_text(table, history.end)
    is_open = exp.or_(end.is_(exp.null()), build.is_in(end, [mark for mark in marks if mark is not None]))
    ended = build.named(build.when(is_open, build.literal(open_end), end), history.end)
    outputs = [ended if name == history.end else build.column(name) for name in table.names]
    rows = build.select(
        outputs, table.name, equals(table, table.partition_by[0], partition) if partition else None
    )
    columns = (Column(c.name, pa.string(), c.comment) if c.name == history.end else c for c in table.columns)
    return replace(table, columns=tuple(columns)), rows


def _find_key(versions: ScriptVersions, names: list[str], fetch: Fetch) -> list[str]:
    """Return the fewest leading columns that tell the open versions apart, without a surrogate key."""
    table, ids = versions.target, [*names[:1], *takewhile(_ID.search, names[1:])]
    values = {
        "columns": build.columns([*names, versions.start, versions.end]),
        "end": column_text(table, versions.end),
        "open_end": versions.open_end,
    }
    unique = []
    for columns in (ids, ids[1:]):
        for key in (columns[:size] for size in range(1, min(len(columns), _MAX_KEY_COLUMNS) + 1)):
            query = packaged_query(__file__, "open_keys").bind(
                {**values, "key": build.columns(key)}, {"versions": versions.rows}
            )
            [counts] = fetch(query).to_pylist()
            if counts["ambiguous_keys"] <= counts["open_keys"] * _MAX_AMBIGUOUS:
                if counts["changed_keys"]:
                    return key
                unique.append(key)
                break
    if not unique:
        raise UnrecognisedError(
            f"The first columns of {table.short_name} do not tell its open versions apart."
        )
    return unique[0]


def _has_inclusive_ends(versions: ScriptVersions, fetch: Fetch) -> bool:
    start, end = (column_text(versions.target, name) for name in (versions.start, versions.end))
    # Any other name could be one that the query uses itself.
    key = [f"sqlkit_key{n}" for n in range(len(versions.key))]
    outputs = map(
        build.named, [*build.columns(versions.key), start, end], [*key, "sqlkit_start", "sqlkit_end"]
    )
    values = {
        "key": build.columns(key),
        "row_hash": build.literal(0),
        "start": build.column("sqlkit_start"),
        "end": build.column("sqlkit_end"),
        "open_end": versions.open_end,
        "has_gaps": False,
    }
    rows = {"versions": build.select(outputs, versions.rows)}
    query = packaged_query(adoption.__file__, "successions").bind(values, rows)
    if (inclusive := adoption.judge_ends(query, versions.dates, fetch)) is not None:
        return inclusive
    # With no succession to go by, a version that starts and ends on one day is taken to last that day.
    return bool(fetch(build.select([build.literal(1)], versions.rows, start.eq(end)).limit(1)).num_rows)
