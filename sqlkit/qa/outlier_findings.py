"""Report outliers and missing partitions. All the outliers that have one cause become one finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlglot import exp

from sqlkit.checks.check import CheckResult, Severity
from sqlkit.output.text import format_estimate, format_number, format_percent, join_with_and, pluralize
from sqlkit.qa.column_sql import is_scalar
from sqlkit.qa.outliers import MIN_SHARE_CHANGE, Outliers, missing_partitions
from sqlkit.qa.series import PartitionSeries, Statistic
from sqlkit.sql import build
from sqlkit.table_range import TableRange

# The name and the weight of each check. A check can explain those that come after it.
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
_EXTREME_WEIGHT = 35
_EXTREME_NAMES = {"many_rows": "flood", "few_rows": "trickle", "high_sum": "huge_sum", "low_sum": "tiny_sum"}
_DIRECTIONS = {"many_rows": 1, "high_sum": 1, "few_rows": -1, "low_sum": -1}
_SHARE_CHECKS = {"nulls": "null_share", "empties": "empty_share", "repeats": "repeated_rows"}
# During a lasting problem, a noisy statistic may look normal for a few days.
_MAX_GAP = 3
_FEW_ROWS = 2


@dataclass(frozen=True)
class _Episode:
    """Consecutive partitions in which one statistic is unusual in one way. The numbers index the series."""

    check: str
    statistic: int
    partitions: tuple[int, ...]
    worst: int
    score: float
    extreme: bool


def outlier_findings(
    table_range: TableRange, series: PartitionSeries, outliers: Outliers
) -> Iterator[CheckResult]:
    def priority(episode: _Episode) -> tuple[float, ...]:
        order = list(_WEIGHTS).index(episode.check)
        return order, not episode.extreme, -len(episode.partitions), -episode.score

    groups: list[list[_Episode]] = []
    for episode in sorted(_episodes(series, outliers), key=priority):
        if group := next((group for group in groups if _explains(series, group, episode)), None):
            group.append(episode)
        else:
            groups.append([episode])
    for group in groups:
        yield _finding(table_range, series, outliers, group)


def partition_findings(table_range: TableRange, series: PartitionSeries) -> Iterator[CheckResult]:
    """Report the partitions that are missing, and those that are not in the period's format."""
    unit = series.period.unit if series.period else ""
    if missing := missing_partitions(table_range, series):
        message = f"{missing[0]} has no rows."
        if len(missing) > 1:
            message = f"{pluralize(len(missing), unit)} have no rows: {join_with_and(missing)}."
        # If a day often has just a row or two, a day with none is no surprise.
        varies = np.ptp(np.quantile(series.rows, [0.25, 0.75])) > 0
        is_sparse = varies and np.quantile(series.rows, 0.05) <= _FEW_ROWS
        # Beside an open partition, a day has only the rows that ended on it, which may be none.
        severity: Severity = "note" if is_sparse or series.open_partitions else "warn"
        yield CheckResult(
            "missing_partitions", severity, message, len(missing), missing, weight=85, metric="rows"
        )
    if (malformed := series.malformed) and series.period:
        names, article = join_with_and(list(map(repr, malformed))), "an" if unit == "hour" else "a"
        message = f"Not {article} {unit} in the format {series.period.pattern}: the partition {names}."
        rows = table_range.rows(malformed)
        yield CheckResult("stray_partitions", "warn", message, len(malformed), rows=rows, weight=70)


def open_partition_findings(table_range: TableRange, series: PartitionSeries) -> Iterator[CheckResult]:
    """Report copied rows in an open partition, as a job that ran twice leaves. Its size has no peers."""
    if (repeats := Statistic("repeats")) not in series.statistics:
        return
    index, check = series.statistics.index(repeats), "repeated_rows"
    usual = float(np.median(series.values[:, index])) if series.partitions else 0
    for partition, values in series.open_partitions.items():
        if values[index] - usual >= MIN_SHARE_CHANGE:
            message = _describe_share(repeats, values[index], usual, f"in the open partition {partition}")
            rows = _offending_rows(table_range, repeats, check, [partition], high=True)
            yield CheckResult(check, "warn", message, 1, [partition], rows=rows, weight=_WEIGHTS[check])


def _episodes(series: PartitionSeries, outliers: Outliers) -> Iterator[_Episode]:
    flagged: dict[tuple[int, str], list[int]] = defaultdict(list)
    for partition, statistic in np.argwhere(outliers.is_outlier & series.in_range[:, None]).tolist():
        value, high = series.values[partition, statistic], outliers.score[partition, statistic] > 0
        if check := _check_name(series.statistics[statistic], value, high):
            flagged[statistic, check].append(partition)
    for (statistic, check), partitions in flagged.items():
        breaks = np.cumsum(np.diff(partitions, prepend=partitions[0]) > _MAX_GAP)
        for _, pairs in groupby(zip(breaks, partitions, strict=True), key=lambda pair: pair[0]):
            indexes = [partition for _, partition in pairs]
            scores = np.abs(outliers.score[indexes, statistic])
            worst, extreme = indexes[scores.argmax()], bool(outliers.is_extreme[indexes, statistic].any())
            yield _Episode(check, statistic, tuple(indexes), worst, float(scores.max()), extreme)


def _check_name(statistic: Statistic, value: float, high: bool) -> str | None:
    if statistic.metric == "rows":
        return "many_rows" if high else "few_rows"
    if statistic.metric == "sum":
        return "zero_sum" if value == 0 or np.isnan(value) else "high_sum" if high else "low_sum"
    return _SHARE_CHECKS[statistic.metric] if high or statistic.metric != "repeats" else None


def _explains(series: PartitionSeries, group: Sequence[_Episode], effect: _Episode) -> bool:
    cause = group[0]
    same_direction = _DIRECTIONS.get(cause.check, 0) * _DIRECTIONS.get(effect.check, 0) > 0
    if same_direction and not (cause.extreme or effect.extreme):
        # A holiday may show in one statistic a day earlier than in another.
        return any(abs(one - other) <= 1 for one in cause.partitions for other in effect.partitions)
    shared = len(set(cause.partitions) & set(effect.partitions))
    if shared * 2 < len(effect.partitions):
        return False
    if not series.statistics[cause.statistic].column:
        # A change in the row count moves every statistic, but not by much more than the count itself.
        return cause.extreme or not effect.extreme or (cause.check, effect.check) == ("few_rows", "zero_sum")
    if series.statistics[effect.statistic].column in _columns(series, group):
        return True
    return (
        shared * 2 >= len(cause.partitions)
        and effect.check == cause.check
        and effect.extreme <= cause.extreme
    )


def _columns(series: PartitionSeries, group: Sequence[_Episode]) -> list[str]:
    return list(dict.fromkeys(series.statistics[episode.statistic].column for episode in group))


def _finding(
    table_range: TableRange, series: PartitionSeries, outliers: Outliers, group: Sequence[_Episode]
) -> CheckResult:
    cause = group[0]
    statistic = series.statistics[cause.statistic]
    partitions = [series.partitions[index] for index in cause.partitions]
    columns = tuple(filter(None, _columns(series, group))) if statistic.column else ()
    message = _message(series, outliers, cause)
    if others := columns[1:]:
        message += f" Also affected: {join_with_and(others)}."
    weight = _WEIGHTS[cause.check] + _EXTREME_WEIGHT * (cause.extreme and cause.check != "repeated_rows")
    high = outliers.score[cause.worst, cause.statistic] > 0
    return CheckResult(
        _EXTREME_NAMES.get(cause.check, cause.check) if cause.extreme else cause.check,
        "warn",
        message,
        len(partitions),
        partitions,
        columns=columns,
        rows=_offending_rows(table_range, statistic, cause.check, partitions, high),
        # The score adds less than 4, so it only orders findings of equal weight.
        weight=weight + cause.score / (cause.score + 10) * 4,
        metric=statistic.metric,
    )


def _message(series: PartitionSeries, outliers: Outliers, episode: _Episode) -> str:
    index, unit = episode.statistic, series.period.unit if series.period else "partition"
    statistic, values = series.statistics[index], series.values[list(episode.partitions), index]
    value, usual = series.values[episode.worst, index], outliers.usual[episode.worst, index]
    first, last = series.partitions[episode.partitions[0]], series.partitions[episode.partitions[-1]]
    preposition = "on" if unit == "day" else "in"
    when, duration = f"{preposition} {series.partitions[episode.worst]}", ""
    if first != last and len(np.unique(values)) == 1:
        when = f"{preposition} {pluralize(len(values), unit)} from {first} to {last}"
    elif first != last:
        duration = f" It lasts from {first} to {last}."
    describe = _describe_amount if statistic.metric in ("rows", "sum") else _describe_share
    return describe(statistic, value, usual, when) + duration


def _describe_share(statistic: Statistic, value: float, usual: float, when: str) -> str:
    share = "every row" if value == 1 else f"{format_percent(value)} of the rows" if value else "no row"
    usually = "all are" if usual == 1 else f"about {format_percent(usual)} are" if usual else "none is"
    if statistic.metric == "repeats":
        return f"{format_percent(value)} of the rows {when} are copies of another; usually {usually}."
    state = "NULL" if statistic.metric == "nulls" else "empty"
    return f"{statistic.column} is {state} in {share} {when}; usually {usually}."


def _describe_amount(statistic: Statistic, value: float, usual: float, when: str) -> str:
    if statistic.metric == "rows":
        fact, usually = f"There {'is' if value == 1 else 'are'} {pluralize(int(value), 'row')}", "there are"
    else:
        amount = "is NULL" if np.isnan(value) else f"adds up to {format_number(value)}" if value else "is 0"
        fact, usually = f"{statistic.column} {amount}", "it is"
    if usual and value / usual >= 2:
        return f"{fact} {when}, {format_estimate(value / usual)} times the usual {format_estimate(usual)}."
    return f"{fact} {when}; {usually} usually about {format_estimate(usual)}."


def _offending_rows(
    table_range: TableRange, statistic: Statistic, check: str, partitions: Sequence[str], high: bool
) -> exp.Query:
    rows, value = table_range.rows(partitions), build.column(statistic.column)
    if check == "repeated_rows":
        names = build.columns(column.name for column in table_range.table.columns if is_scalar(column))
        copies = build.select([*names, build.named(build.count(), "sqlkit_copies")], rows, group_by=names)
        return copies.having(build.count() > 1)
    if check in ("null_share", "empty_share"):
        condition = value.is_(exp.null()) if check == "null_share" else value.eq(build.literal(""))
        return rows.where(condition if high else condition.not_())
    return rows.order_by(*build.descending([value])) if check == "high_sum" else rows
