"""From a table's profile, suggest a zipper or a rollup over it, and checks for its columns."""

import re
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.qa.profile import ColumnProfile, Profile
from sqlkit.qa.roles import Roles, name_words, role_of_name
from sqlkit.sql import build
from sqlkit.sql.periods import ISO_DAY, Period, guess_period
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange

_MODIFIED = re.compile("modif|updat|chang|edit|effective|event")
_CREATED = re.compile("creat|insert|added|regist")
_MAX_LEVELS, _MAX_SUMS, _MAX_ACCEPTED = 4, 8, 30
_MAX_MEMBERS = 1_000
_NOT_ADDITIVE = {
    "price",
    "rate",
    "ratio",
    "score",
    "age",
    "percent",
    "pct",
    "avg",
    "lat",
    "lon",
    "latitude",
    "longitude",
}


@dataclass(frozen=True)
class ZipperChoices:
    key: list[str]
    tracked: list[str]
    modified: str | None
    created: str | None
    noun: str


@dataclass(frozen=True)
class RollupChoices:
    levels: list[str]
    sums: list[str]
    counts: list[str]


@dataclass(frozen=True)
class SuggestedCheck:
    label: str
    kind: str
    columns: tuple[str, ...]
    value: object = None


def date_columns(table_range: TableRange, profile: Profile) -> dict[str, Period]:
    """Return the columns that could date a row, each with its format. A partition column comes first."""
    table, found = table_range.table, {}
    for column in sorted(profile.columns, key=lambda column: column.name not in table.partition_by[:1]):
        ends = [str(end) for end in (column.minimum, column.maximum) if end not in (None, "")]
        if column.name in table.partition_by[:1]:
            period = table.period if table.period and table.period.unit != "hour" else guess_period(ends)
        elif pa.types.is_temporal(column.column.type):
            period = ISO_DAY
        else:
            days = (guess_period([end[:length] for end in ends]) for length in (10, 8))
            period = next((each for each in days if each and each.unit == "day"), None)
        if period and period.unit != "hour" and not column.masked:
            found[column.name] = period
    return found


def suggest_zipper(table_range: TableRange, profile: Profile, roles: Roles) -> ZipperChoices:
    table, dates = table_range.table, date_columns(table_range, profile)
    columns = [c for c in profile.columns if c.name in roles and c.name not in table.partition_by]
    times = [c.name for c in columns if c.name in dates]
    modified, created = (
        next(filter(lambda n: p.search(n.lower()), times), None) for p in (_MODIFIED, _CREATED)
    )
    others = [c for c in columns if c.name not in times]

    def likelihood(column: ColumnProfile) -> tuple[bool, bool]:
        return "key" in (roles[column.name], role_of_name(column.name)), not column.nulls

    key = max(others, key=likelihood, default=None)
    tracked = [c.name for c in columns if c is not key and c.name not in (modified, created)]
    # Without a time of change, the table's one date says which day each row is a snapshot of.
    if not (modified or table.partition_by) and times:
        tracked = [name for name in tracked if name != times[0]]
    words = [word for word in name_words(key.name if key else "") if role_of_name(word) != "key"]
    noun = " ".join(words or name_words(table.name.partition(".")[2])[-1:]).removesuffix("s")
    return ZipperChoices([key.name] if key else [], tracked, modified, modified and created, noun)


def suggest_rollup(table_range: TableRange, profile: Profile, roles: Roles) -> RollupChoices:
    dates = date_columns(table_range, profile)
    columns = [
        c for c in profile.columns if c.name in roles and c.name not in dates and not c.masked and c.filled
    ]

    def repeats(column: ColumnProfile) -> bool:
        return 1 < (column.distinct or 0) <= min(_MAX_MEMBERS, column.filled / 2)

    levels = [c.name for c in columns if roles[c.name] in ("code", "text") and repeats(c)]
    numbers = [c.name for c in columns if roles[c.name] == "measure" and is_number(c.column.type)]
    # A price or a rate is rarely meant to be added up, unless it is called a total.
    sums = [n for n in numbers if "total" in name_words(n) or _NOT_ADDITIVE.isdisjoint(name_words(n))]
    keys = [c.name for c in columns if roles[c.name] == "key"]
    return RollupChoices(levels[:_MAX_LEVELS], sums[:_MAX_SUMS], keys[:1])


def suggest_checks(table_range: TableRange, column: ColumnProfile) -> list[SuggestedCheck]:
    """Return the checks that all the profiled rows of a column pass."""
    name, checks = column.name, []
    if column.filled and not column.nulls:
        checks.append(_not_null(name))
    if column.distinct_is == "exact" and column.distinct == column.rows > 1:
        checks.append(_unique(table_range, name))
    if column.masked:
        return checks
    if is_number(column.column.type) and column.minimum is not None and column.minimum >= 0:
        checks.append(_not_negative(name))
    if pa.types.is_string(column.column.type) and 0 < (column.distinct or 0) <= min(
        _MAX_ACCEPTED, column.filled / 2
    ):
        checks += _accepted(table_range, name, table_range.range_condition())
    return checks


def check_for(table_range: TableRange, finding: CheckResult) -> SuggestedCheck | None:
    """Return the check that would have caught a finding, if one line can say it."""
    if len(finding.columns) != 1 or not (column := table_range.table.find(finding.columns[0])):
        return None
    if finding.check in ("null_share", "all_null"):
        return _not_null(column.name)
    if finding.check == "repeated_values":
        return _unique(table_range, column.name)
    if finding.check == "negative_share" and is_number(column.type):
        return _not_negative(column.name)
    is_shown = pa.types.is_string(column.type) and column.name not in table_range.sensitive
    if finding.check == "new_value" and finding.partitions and table_range.partition_column and is_shown:
        earlier = table_range.partition_label < build.literal(min(finding.partitions))
        return next(iter(_accepted(table_range, column.name, earlier)), None)
    return None


def _not_null(name: str) -> SuggestedCheck:
    return SuggestedCheck(f"{name} is never NULL", "not_null", (name,))


def _not_negative(name: str) -> SuggestedCheck:
    return SuggestedCheck(f"{name} is never negative", "range", (name,), {"min": 0})


def _unique(table_range: TableRange, name: str) -> SuggestedCheck:
    key = tuple(dict.fromkeys([*table_range.table.partition_by, name]))
    return SuggestedCheck(f"No {name} repeats" + " in a partition" * (len(key) > 1), "unique", key)


def _accepted(table_range: TableRange, name: str, where: exp.Expr | None) -> list[SuggestedCheck]:
    query = build.select([build.column(name)], table_range.table.name, where).distinct()
    values = sorted(table_range.fetch(query.limit(_MAX_ACCEPTED + 2))[0].drop_null().to_pylist())
    label = f"{name} has only its {len(values):,} known values"
    return [SuggestedCheck(label, "accepted", (name,), values)] if 0 < len(values) <= _MAX_ACCEPTED else []
