"""Report outliers. All the episodes that have one cause become one finding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import join_with_and
from sqlkit.qa.outlier_messages import describe, describe_share, offending_rows
from sqlkit.qa.outliers import Episode, Outliers
from sqlkit.qa.series import PartitionSeries
from sqlkit.qa.shifts import MAX_SPIKE, NEW_USUAL
from sqlkit.qa.statistics import Statistic
from sqlkit.table_range import TableRange

# The name and the weight of each check. A check can explain those that come after it.
_WEIGHTS = {
    "repeated_rows": 90,
    "many_rows": 20,
    "few_rows": 30,
    "null_share": 45,
    "empty_share": 45,
    "zero_sum": 45,
    "new_value": 40,
    "changed_form": 40,
    "lost_value": 35,
    "negative_share": 40,
    "stuck_value": 40,
    "zero_share": 35,
    "repeated_values": 35,
    "shifted_times": 35,
    "shifted_mix": 22,
    "high_sum": 25,
    "low_sum": 25,
    "whole_numbers": 25,
    "changed_length": 25,
}
_EXTREME_WEIGHT = 35
_EXTREME_NAMES = {"many_rows": "flood", "few_rows": "trickle", "high_sum": "huge_sum", "low_sum": "tiny_sum"}
DIRECTIONS = {"many_rows": 1, "high_sum": 1, "few_rows": -1, "low_sum": -1}
"""The checks that a busy or a quiet day fails."""
_CHECKS = {
    "repeats": "repeated_rows",
    "nulls": "null_share",
    "empties": "empty_share",
    "zeros": "zero_share",
    "negatives": "negative_share",
    "wholes": "whole_numbers",
    "stuck": "stuck_value",
    "top": "stuck_value",
    "duplicates": "repeated_values",
    "dated": "shifted_times",
    "form": "changed_form",
    "length": "changed_length",
}
_MIN_OPEN_REPEATS = 0.2


@dataclass(frozen=True)
class _Symptom:
    """An episode, with the check that it fails."""

    check: str
    statistic: Statistic
    episode: Episode


def outlier_findings(
    table_range: TableRange, series: PartitionSeries, outliers: Outliers
) -> Iterator[CheckResult]:
    def priority(symptom: _Symptom) -> tuple[float, ...]:
        episode, order = symptom.episode, list(_WEIGHTS).index(symptom.check)
        # The size of the values shows a lasting change's ends better than their sum does.
        is_sharper = symptom.statistic.metric == ("size" if len(episode.partitions) > 1 else "sum")
        is_fall = symptom.statistic.is_share and episode.score < 0
        return order, not episode.extreme, not is_sharper, is_fall, -abs(episode.score)

    groups: list[list[_Symptom]] = []
    for symptom in sorted(_symptoms(series, outliers), key=priority):
        if group := next((group for group in groups if _explains(group, symptom)), None):
            group.append(symptom)
        else:
            groups.append([symptom])
    for group in groups:
        if any(series.in_range[index] for index in group[0].episode.partitions):
            yield _finding(table_range, series, outliers, group)


def open_partition_findings(table_range: TableRange, series: PartitionSeries) -> Iterator[CheckResult]:
    """Report copied rows in an open partition, as a job that ran twice leaves. Its size has no peers."""
    if (repeats := Statistic("repeats")) not in series.measured:
        return
    usual = float(np.median(series.measured[repeats].values)) if series.partitions else 0
    for partition, share in series.open_partitions.items():
        if share - usual >= _MIN_OPEN_REPEATS:
            message = describe_share(table_range, repeats, share, usual, f"in the open partition {partition}")
            rows, check = offending_rows(table_range, repeats, [partition], high=True), "repeated_rows"
            yield CheckResult(check, "warn", message, 1, [partition], rows=rows, weight=_WEIGHTS[check])


def _symptoms(series: PartitionSeries, outliers: Outliers) -> Iterator[_Symptom]:
    for episode in outliers.episodes:
        statistic, high = series.statistics[episode.statistic], episode.score > 0
        cells = list(episode.partitions), episode.statistic
        is_zero = not np.median(series.values[cells])
        if statistic.metric == "rows":
            check = "many_rows" if high else "few_rows"
        elif statistic.metric in ("sum", "size"):
            check = "zero_sum" if is_zero else "high_sum" if high else "low_sum"
        elif statistic.metric == "value":
            is_new = high and not np.median(outliers.usual[cells])
            check = "new_value" if is_new else "lost_value" if is_zero and not high else "shifted_mix"
        else:
            check = _CHECKS[statistic.metric]
        yield _Symptom(check, statistic, episode)


def _explains(group: Sequence[_Symptom], effect: _Symptom) -> bool:
    cause = group[0]
    causes, effects = set(cause.episode.partitions), set(effect.episode.partitions)
    is_milder = effect.episode.extreme <= cause.episode.extreme
    same_direction = DIRECTIONS.get(cause.check, 0) * DIRECTIONS.get(effect.check, 0) > 0
    if same_direction and not (cause.episode.extreme or effect.episode.extreme) and len(effects) <= MAX_SPIKE:
        # A holiday may show in one statistic a day earlier than in another.
        is_near = any(abs(one - other) <= 1 for one in causes for other in effects)
        if is_near and len(causes) <= 2 * MAX_SPIKE:
            return True
    shared = len(causes & effects)
    is_inside, is_same_time = shared * 2 >= len(effects), shared * 2 >= max(len(causes), len(effects))
    if not cause.statistic.column:
        # A change in the row count moves every total, but not by much more than the count itself.
        if effect.statistic.is_total or effect.check in ("repeated_values", "stuck_value"):
            return is_inside and (is_milder or (cause.check, effect.check) == ("few_rows", "zero_sum"))
        return is_same_time and (not effect.episode.extreme or (is_milder and cause.check == "many_rows"))
    if effect.statistic.column in _columns(group):
        # Two statistics of one lasting change may disagree about its ends.
        return is_inside or (len(causes) > MAX_SPIKE and shared * 2 >= len(causes))
    return is_same_time and effect.check == cause.check and is_milder


def _columns(group: Sequence[_Symptom]) -> list[str]:
    return list(dict.fromkeys(symptom.statistic.column for symptom in group))


def _finding(
    table_range: TableRange, series: PartitionSeries, outliers: Outliers, group: Sequence[_Symptom]
) -> CheckResult:
    check, statistic, episode = group[0].check, group[0].statistic, group[0].episode
    inside = tuple(index for index in episode.partitions if series.in_range[index])
    partitions = [series.partitions[index] for index in inside]
    columns = tuple(filter(None, _columns(group))) if statistic.column else ()
    # A sum is easier to grasp than a typical size.
    sums = (
        s.episode for s in group if s.statistic == Statistic("sum", statistic.column) and s.check == check
    )
    told = next((each for each in sums if each.partitions == episode.partitions), episode)
    message = describe(table_range, series, outliers, replace(told, partitions=inside))
    if episode.partitions[0] < inside[0]:
        message += f" It began with {series.partitions[episode.partitions[0]]}."
    if others := columns[1:]:
        message += f" Also affected: {join_with_and(others)}."
    weight = _WEIGHTS[check] + _EXTREME_WEIGHT * (episode.extreme and check != "repeated_rows")
    # Growth, or a new channel, that has held for months is how things are now.
    is_settled = len(episode.partitions) > NEW_USUAL and episode.partitions[-1] == len(series.partitions) - 1
    is_business = check in ("new_value", "shifted_mix") or (statistic.is_total and not episode.extreme)
    return CheckResult(
        _EXTREME_NAMES.get(check, check) if episode.extreme else check,
        "note" if is_settled and is_business else "warn",
        message,
        len(partitions),
        partitions,
        columns=columns,
        rows=offending_rows(table_range, statistic, partitions, episode.score > 0),
        # The score adds less than 4, so it only orders findings of equal weight.
        weight=weight + abs(episode.score) / (abs(episode.score) + 10) * 4,
        metric="sum" if statistic.metric == "size" else statistic.metric,
        value=statistic.value,
    )
