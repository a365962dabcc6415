"""Say what an episode is, in a sentence, and select its rows."""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from sqlkit.output.text import format_estimate, format_number, format_percent, pluralize, shorten
from sqlkit.qa.column_sql import is_scalar
from sqlkit.qa.forms import PLACEHOLDERS, form_of
from sqlkit.qa.outliers import Episode, Outliers
from sqlkit.qa.series import PartitionSeries, amount_of, is_in_own_partition
from sqlkit.qa.statistics import Statistic
from sqlkit.qa.text_series import shortened
from sqlkit.sql import build
from sqlkit.table_range import TableRange

_MAX_VALUE_LENGTH = 40
_STATES = {
    "nulls": "is NULL",
    "empties": "is empty",
    "zeros": "is 0",
    "negatives": "is negative",
    "wholes": "is a whole number",
    "top": "has one and the same value",
    "duplicates": "repeats another row's value",
}


def describe(table_range: TableRange, series: PartitionSeries, outliers: Outliers, episode: Episode) -> str:
    index, partitions = episode.statistic, list(episode.partitions)
    statistic, unit = series.statistics[index], series.period.unit if series.period else "partition"
    values = series.values[partitions, index]
    usual = float(np.median(outliers.usual[partitions, index]))
    value = float(np.median(values))
    if statistic.is_share and np.ptp(values):
        value = float(np.average(values, weights=series.measured[statistic].support[partitions]))
    first, last = series.partitions[partitions[0]], series.partitions[partitions[-1]]
    when = first if first == last else f"{pluralize(len(partitions), unit)} from {first} to {last}"
    when = f"{'on' if unit == 'day' else 'in'} {when}"
    if statistic.metric == "stuck":
        return f"{statistic.column} has the same value in every row {when}; usually it varies."
    if statistic.is_share:
        return describe_share(table_range, statistic, value, usual, when)
    if statistic.metric == "length":
        length = f"{format_estimate(value)} characters long on average"
        return f"{statistic.column} is {length} {when}; it is usually about {format_estimate(usual)}."
    each = f" {'an' if unit == 'hour' else 'a'} {unit}" if first != last and value else ""
    return _describe_amount(statistic, value, usual, each, when, about="about " * bool(np.ptp(values)))


def describe_share(
    table_range: TableRange, statistic: Statistic, value: float, usual: float, when: str
) -> str:
    share = "every row" if value == 1 else f"{format_percent(value)} of the rows" if value else "no row"
    usually = "all are" if usual == 1 else f"about {format_percent(usual)} are" if usual else "none is"
    if statistic.metric == "repeats":
        return f"{format_percent(value)} of the rows {when} are copies of another; usually {usually}."
    if statistic.metric in ("top", "duplicates"):
        usually = f"about {format_percent(usual)} do" if usual else "none does"
    return (
        f"{statistic.column} {describe_state(table_range, statistic)} in {share} {when}; usually {usually}."
    )


def describe_state(table_range: TableRange, statistic: Statistic) -> str:
    """Return what a share counts, such as "is NULL" or "is 'ios'"."""
    if statistic.metric == "dated":
        return f"is within the row's own {table_range.period.unit if table_range.period else 'partition'}"
    if statistic.metric == "form" and statistic.value not in PLACEHOLDERS:
        return f"is {statistic.value}"
    if statistic.metric in ("value", "form"):
        is_masked = statistic.column in table_range.sensitive
        return "is a placeholder" if is_masked else f"is {shorten(statistic.value, _MAX_VALUE_LENGTH)!r}"
    return _STATES[statistic.metric]


def _describe_amount(
    statistic: Statistic, value: float, usual: float, each: str, when: str, about: str
) -> str:
    number = format_estimate(value) if about else format_number(value)
    if statistic.metric == "rows":
        fact, usually = (
            f"There {'is 1 row' if value == 1 else f'are {about}{number} rows'}{each}",
            "there are",
        )
    elif statistic.metric == "size":
        fact, usually = f"{statistic.column} is typically {format_estimate(value)} per row", "it is"
    else:
        amount = f"adds up to {about}{number}{each}" if value else "is 0"
        fact, usually = f"{statistic.column} {amount}", "it is"
    if usual and 1.5 <= (times := value / usual) < np.inf:
        return f"{fact} {when}, {format_estimate(times)} times the usual {format_estimate(usual)}."
    return f"{fact} {when}; {usually} usually about {format_estimate(usual)}."


def offending_rows(
    table_range: TableRange, statistic: Statistic, partitions: Sequence[str], high: bool
) -> exp.Query:
    rows, table = table_range.rows(partitions), table_range.table
    if statistic.metric == "repeats":
        names = build.columns(column.name for column in table.columns if is_scalar(column))
        copies = build.select([*names, build.named(build.count(), "sqlkit_copies")], rows, group_by=names)
        return copies.having(build.count() > 1)
    if statistic.metric in ("sum", "size", "top", "duplicates") and high:
        return rows.order_by(*build.descending([build.column(statistic.column)]))
    if (condition := _counted_rows(table_range, statistic)) is None:
        return rows
    return rows.where(condition if high else exp.paren(condition).not_())


def _counted_rows(table_range: TableRange, statistic: Statistic) -> exp.Expr | None:
    """Return the condition for the rows that a share counts, if a row can be tested alone."""
    value = build.column(statistic.column)
    match statistic.metric:
        case "nulls":
            return value.is_(exp.null())
        case "empties":
            return value.eq(build.literal(""))
        case "dated":
            return is_in_own_partition(table_range, statistic.column)
        case "value" | "form" if "\0" not in statistic.value:
            bucket = shortened if statistic.metric == "value" else form_of
            return bucket(build.text(value)).eq(build.literal(statistic.value))
        case "zeros" | "negatives":
            amount = amount_of(table_range, table_range.table.column(statistic.column))
            return amount.eq(0) if statistic.metric == "zeros" else amount < 0
    return None
