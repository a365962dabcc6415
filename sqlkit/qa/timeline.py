"""Choose what a table's rows are compared by: its partitions, or else the days of a date column."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.qa.profile import ColumnProfile, Profile
from sqlkit.qa.roles import Roles, chosen_roles, name_words
from sqlkit.sql.periods import ISO_DAY, Period, guess_period
from sqlkit.table_range import TableRange

_CONTEXT_DAYS = {"hour": 28, "day": 56, "month": 366, "year": 8 * 366}
_DAY_FORMATS = {
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*": ISO_DAY,
    r"[0-9]{4}/[0-9]{2}/[0-9]{2}.*": Period("yyyy/MM/dd"),
    r"[0-9]{8}([0-9]{6})?": Period("yyyyMMdd"),
}
# These dates say nothing about when a row arrived.
_ATTRIBUTE_DATES = re.compile("birth|born|dob|expir|valid|until|due|^end$")
_LOAD_DATES = re.compile("updat|modif|etl|load|last")
# From the finest to the coarsest.
_GRAINS = (
    "hour|hourly",
    "date|day|daily|日|天",
    "week|weekly|周",
    "month|monthly|月",
    "quarter|季",
    "year|yearly|年",
)


def find_timeline(table_range: TableRange, profile: Profile, roles: Roles) -> TableRange | None:
    """Return the range with partitions, or days, that can be compared. Return None if it has neither."""
    timeline = replace(table_range, grain=_finest_grain(profile))
    if table_range.partition_column:
        [column] = [c for c in profile.columns if c.name == table_range.partition_column]
        return replace(timeline, guessed_period=guess_period(_some_values(column)))
    chosen = list(chosen_roles(table_range))

    def preference(column: ColumnProfile) -> tuple[float, ...]:
        is_load_date = any(map(_LOAD_DATES.match, name_words(column.name)))
        latest_choice = chosen.index(column.name) if column.name in chosen else -1
        return -latest_choice, column.constant, round(column.nulls / column.rows, 1), is_load_date

    # The days of a sensitive column would appear in messages.
    times = [c for c in profile.columns if roles.get(c.name) == "time" and c.filled and not c.masked]
    for column in sorted(times, key=preference):
        is_attribute = any(map(_ATTRIBUTE_DATES.match, name_words(column.name)))
        if (column.name in chosen or not is_attribute) and (period := _day_format(column)):
            return replace(timeline, dated_by=(column.name, period))
    return None


def _day_format(column: ColumnProfile) -> Period | None:
    """Return the format of the day with which a column's values start, if they do."""
    if pa.types.is_temporal(column.column.type):
        return ISO_DAY
    values = _some_values(column)
    for pattern, period in _DAY_FORMATS.items():
        if sum(bool(re.fullmatch(pattern, value)) for value in values) * 2 > len(values):
            return period
    return None


def with_context(table_range: TableRange) -> TableRange:
    """Add the weeks around the range, since one day alone cannot show what is usual."""
    period = table_range.period or guess_period([end for end in (table_range.first, table_range.last) if end])
    if not period:
        return table_range
    margin = timedelta(_CONTEXT_DAYS[period.unit])

    def shift(end: str | None, by: timedelta) -> str | None:
        with suppress(OverflowError, InputError):
            return end and period.normalize(period.format(period.start_time(end) + by))
        return None

    return replace(table_range, first=shift(table_range.first, -margin), last=shift(table_range.last, margin))


def _some_values(column: ColumnProfile) -> list[str]:
    return [*(value for value, _ in column.top), str(column.minimum), str(column.maximum)]


def _finest_grain(profile: Profile) -> tuple[str, str] | None:
    """Find a column that tells daily rows from weekly or monthly ones. Return it with its finest value."""

    def coarseness(value: str) -> int:
        return next((n for n, words in enumerate(_GRAINS) if value.lower() in words.split("|")), -1)

    for column in profile.columns:
        values = sorted((value for value, _ in column.top), key=coarseness)
        # A subscription's plan may be monthly or yearly too, but it is not hourly or daily.
        if len(values) > 1 and coarseness(values[0]) in (0, 1) and column.distinct == len(values):
            return column.name, values[0]
    return None
