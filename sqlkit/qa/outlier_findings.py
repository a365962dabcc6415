"""Outliers as problems: all the figures that one cause moved make one incident."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlglot import exp

from sqlkit.checks.check import CheckResult, Severity
from sqlkit.output.text import format_estimate, format_number, format_percent, join_with_and, pluralize
from sqlkit.qa.column_sql import is_scalar
from sqlkit.qa.outliers import Outliers, missing_partitions
from sqlkit.qa.series import PartitionSeries, Statistic
from sqlkit.sql import build
from sqlkit.table_range import TableRange

# What a cause is called, and its weight. One that comes first can explain those after it.
_WEIGHTS = {
    "repeated_rows": 90,
    "many_rows": 20,
    "few_rows": 30,
    "null_share": 45,
    "empty_share": 45,
    "zero_sum": 45,
    "high_sum": 25,
    "low_sum": 25,
}
_GROSS_WEIGHT = 35
_GROSS_NAMES = {"many_rows": "flood", "few_rows": "trickle", "high_sum": "huge_sum", "low_sum": "tiny_sum"}
_DIRECTIONS = {"many_rows": 1, "high_sum": 1, "few_rows": -1, "low_sum": -1}
_SHARES = {"nulls": "null_share", "empties": "empty_share", "repeats": "repeated_rows"}
# In a lasting fault, a noisy figure may pass for sound on a few days.
_LONGEST_LULL = 3
_FEW_ROWS = 2


@dataclass(frozen=True)
class _Spell:
    """Partitions in a row in which one figure is off in one way."""

    check: str
    line: int
    places: tuple[int, ...]
    worst: int
    score: float
    gross: bool


def incidents(table_range: TableRange, series: PartitionSeries, outliers: Outliers) -> Iterator[CheckResult]:
    order = list(_WEIGHTS)
    causes: list[list[_Spell]] = []
    for spell in sorted(
        _spells(series, outliers), key=lambda s: (order.index(s.check), not s.gross, -len(s.places), -s.score)
    ):
        if cause := next((each for each in causes if _explains(series, each, spell)), None):
            cause.append(spell)
        else:
            causes.append([spell])
    for cause in causes:
        yield _incident(table_range, series, outliers, cause)


def gaps(table_range: TableRange, series: PartitionSeries) -> Iterator[CheckResult]:
    unit = series.period.unit if series.period else ""
    if missing := missing_partitions(table_range, series):
        message = f"{missing[0]} has no rows."
        if missing[1:]:
            message = f"{pluralize(len(missing), unit)} have no rows: {join_with_and(missing)}."
        # Where a day often has just a row or two, one with none is no surprise.
        thin = (
            np.quantile(series.rows, 0.05) <= _FEW_ROWS and np.ptp(np.quantile(series.rows, [0.25, 0.75])) > 0
        )
        severity: Severity = "note" if thin else "warn"
        yield CheckResult(
            "missing_partitions",
            severity,
            message,
            len(missing),
            partitions=list(missing),
            weight=85,
            metric="rows",
        )
    if (strays := series.strays) and series.period:
        quoted = join_with_and(list(map(repr, strays)))
        message = f"Not a {unit} spelt {series.period.pattern}: the partition {quoted}."
        rows = table_range.rows(strays)
        yield CheckResult("stray_partitions", "warn", message, len(strays), rows=rows, weight=70)


def _spells(series: PartitionSeries, outliers: Outliers) -> Iterator[_Spell]:
    marked: dict[tuple[int, str], list[int]] = defaultdict(list)
    for place, line in np.argwhere(outliers.is_outlier & series.in_range[:, None]).tolist():
        if check := _check(
            series.statistics[line], series.values[place, line], outliers.score[place, line] > 0
        ):
            marked[line, check].append(place)
    for (line, check), places in marked.items():
        breaks = np.cumsum(np.diff(places, prepend=places[0]) > _LONGEST_LULL)
        for _, run in groupby(zip(breaks, places, strict=True), key=lambda pair: pair[0]):
            own = [place for _, place in run]
            scores = np.abs(outliers.score[own, line])
            gross = bool(outliers.is_extreme[own, line].any())
            yield _Spell(check, line, tuple(own), own[scores.argmax()], float(scores.max()), gross)


def _check(line: Statistic, value: float, high: bool) -> str | None:
    if line.metric == "rows":
        return "many_rows" if high else "few_rows"
    if line.metric == "sum":
        return "zero_sum" if value == 0 or np.isnan(value) else "high_sum" if high else "low_sum"
    return _SHARES[line.metric] if high or line.metric != "repeats" else None


def _explains(series: PartitionSeries, cause: Sequence[_Spell], spell: _Spell) -> bool:
    head = cause[0]
    if (
        not (head.gross or spell.gross)
        and _DIRECTIONS.get(head.check, 0) * _DIRECTIONS.get(spell.check, 0) > 0
    ):
        # A holiday shows in one figure a day sooner than in another.
        return any(abs(ours - theirs) <= 1 for ours in head.places for theirs in spell.places)
    shared = len(set(head.places) & set(spell.places))
    if shared * 2 < len(spell.places):
        return False
    if not series.statistics[head.line].column:
        # More rows or fewer move every figure, but none much further than themselves.
        return head.gross or not spell.gross or (head.check, spell.check) == ("few_rows", "zero_sum")
    if any(series.statistics[each.line].column == series.statistics[spell.line].column for each in cause):
        return True
    return shared * 2 >= len(head.places) and spell.check == head.check and spell.gross <= head.gross


def _incident(
    table_range: TableRange, series: PartitionSeries, outliers: Outliers, cause: Sequence[_Spell]
) -> CheckResult:
    head = cause[0]
    line, partitions = series.statistics[head.line], tuple(series.partitions[place] for place in head.places)
    columns = [name for name in dict.fromkeys(series.statistics[each.line].column for each in cause) if name]
    message = _message(series, outliers, head)
    if line.column and (others := columns[1:]):
        message += f" Also off: {join_with_and(others)}."
    weight = _WEIGHTS[head.check] + _GROSS_WEIGHT * (head.gross and head.check != "repeated_rows")
    return CheckResult(
        _GROSS_NAMES.get(head.check, head.check) if head.gross else head.check,
        "warn",
        message,
        len(partitions),
        columns=tuple(columns) if line.column else (),
        partitions=list(partitions),
        rows=_rows(
            table_range, line, head.check, partitions, rising=outliers.score[head.worst, head.line] > 0
        ),
        weight=weight + head.score / (head.score + 10) * 4,
        metric=line.metric,
    )


def _message(series: PartitionSeries, outliers: Outliers, spell: _Spell) -> str:
    line, unit = series.statistics[spell.line], series.period.unit if series.period else "partition"
    values, on = series.values[list(spell.places), spell.line], "on" if unit == "day" else "in"
    value, usual = series.values[spell.worst, spell.line], outliers.usual[spell.worst, spell.line]
    first, last = series.partitions[spell.places[0]], series.partitions[spell.places[-1]]
    when, lasting = f"{on} {series.partitions[spell.worst]}", ""
    if first != last and len(np.unique(values)) == 1:
        when = f"{on} {pluralize(len(values), unit)} from {first} to {last}"
    elif first != last:
        lasting = f" It lasts from {first} to {last}."
    tell = _of_amount if line.metric in ("rows", "sum") else _of_share
    return tell(line, value, usual, when) + lasting


def _of_share(line: Statistic, value: float, usual: float, when: str) -> str:
    share = "every row" if value == 1 else f"{format_percent(value)} of the rows" if value else "no row"
    usually = "all are" if usual == 1 else f"about {format_percent(usual)} are" if usual else "none is"
    if line.metric == "repeats":
        return f"{format_percent(value)} of the rows {when} are copies of another; usually {usually}."
    state = "NULL" if line.metric == "nulls" else "empty"
    return f"{line.column} is {state} in {share} {when}; usually {usually}."


def _of_amount(line: Statistic, value: float, usual: float, when: str) -> str:
    if line.metric == "rows":
        found, usually = f"There {'is' if value == 1 else 'are'} {pluralize(int(value), 'row')}", "there are"
    else:
        amount = "is NULL" if np.isnan(value) else f"adds up to {format_number(value)}" if value else "is 0"
        found, usually = f"{line.column} {amount}", "it is"
    if usual and value / usual >= 2:
        return f"{found} {when}, {format_estimate(value / usual)} times the usual {format_estimate(usual)}."
    return f"{found} {when}; {usually} usually about {format_estimate(usual)}."


def _rows(
    table_range: TableRange, line: Statistic, check: str, partitions: Sequence[str], rising: bool
) -> exp.Query:
    rows, value = table_range.rows(partitions), build.column(line.column)
    if check == "repeated_rows":
        names = build.columns(column.name for column in table_range.table.columns if is_scalar(column))
        copies = build.select([*names, build.named(build.count(), "sqlkit_copies")], rows, group_by=names)
        return copies.having(build.count() > 1)
    if check in ("null_share", "empty_share"):
        test = value.is_(exp.null()) if check == "null_share" else value.eq(build.literal(""))
        return rows.where(test if rising else test.not_())
    return rows.order_by(*build.descending([value])) if check == "high_sum" else rows
