"""Find where one statistic leaves its usual level, and where it comes back.

The series is cut into level segments by optimal partitioning. A segment is a shift if it starts with a jump
that is sharp, large and far beyond the noise. Smaller steps are drift, which the usual level follows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sqlkit.qa.statistics import Flags, Numbers

MIN_DEVIATIONS = 5.0
MAX_SPIKE = 3
"""A shift of more partitions than this is a lasting one."""
NEW_USUAL = 90
"""A level that has held for more partitions than this is the usual one for those that follow."""
_CUT_PENALTY = 11.0
_EDGE = 3


@dataclass(frozen=True)
class Shift:
    """Consecutive partitions that are all above, or all below, the usual level."""

    indexes: list[int]
    offsets: list[float]
    """The distance of each partition's segment from the usual level."""
    score: float
    """The jump at its start, in standard deviations, with its sign."""


IsChange = Callable[[Sequence[int], Sequence[int], float], bool]
"""Tests whether a jump matters. It gets the usual partitions, the partitions after the jump, and its size."""


def may_shift(levels: Numbers, variance: Numbers, min_change: Numbers) -> Flags:
    """Return which statistics are worth a search. The arrays have a column for each."""
    weights, count = 1 / variance, len(levels)
    sums, totals = (np.pad(np.cumsum(each, axis=0), ((1, 0), (0, 0))) for each in (weights * levels, weights))
    cuts, found = np.arange(1, count), np.zeros(levels.shape[1], bool)
    for before, after in ((14, 1), (1, 14), (14, 3), (3, 14), (14, 7), (14, 14), (28, 28)):
        starts, ends = np.maximum(cuts - before, 0), np.minimum(cuts + after, count)
        left, right = totals[cuts] - totals[starts] + 1e-12, totals[ends] - totals[cuts] + 1e-12
        jumps = np.abs((sums[ends] - sums[cuts]) / right - (sums[cuts] - sums[starts]) / left)
        is_clear = jumps >= 0.8 * MIN_DEVIATIONS * np.sqrt(1 / left + 1 / right)
        found |= (is_clear & (jumps >= 0.7 * min_change)).any(axis=0)
    return found


def find_shifts(levels: Numbers, variance: Numbers, window: int, is_change: IsChange) -> list[Shift]:
    """Return the shifts of one statistic. A level is compared with the `window` partitions before it."""
    known = np.flatnonzero(np.isfinite(variance))
    weights = 1 / variance
    cuts = _cuts(levels[known], weights[known])
    segments = [known[start:end].tolist() for start, end in pairwise(cuts)]

    def from_anchor(anchor: int) -> tuple[int, list[Shift]]:
        backwards = [segment[::-1] for segment in segments[anchor::-1]]
        earlier, later = (
            list(_walk(each, levels, weights, window, is_change)) for each in (backwards, segments[anchor:])
        )
        # In doubt, it is the past that was usual.
        cost = sum(len(shift.indexes) for shift in (*earlier, *earlier, *earlier, *later))
        return cost, [*(Shift(s.indexes[::-1], s.offsets[::-1], s.score) for s in earlier), *later]

    longest = sorted(range(len(segments)), key=lambda n: -len(segments[n]))[:2]
    first = next((n for n, segment in enumerate(segments) if len(segment) > MAX_SPIKE), longest[0])
    anchors = {first, longest[0], *(n for n in longest if len(segments[n]) > MAX_SPIKE)}
    return min(map(from_anchor, sorted(anchors)), key=lambda pair: pair[0])[1]


def _cuts(levels: Numbers, weights: Numbers) -> list[int]:
    """Return the bounds of the segments that fit best, given a penalty for each."""
    centred = levels - np.median(levels)
    totals, sums = (np.pad(np.cumsum(each), (1, 0)) for each in (weights, weights * centred))
    gains, previous = np.zeros(len(levels) + 1), [0]
    for end in range(1, len(gains)):
        options = gains[:end] + (sums[end] - sums[:end]) ** 2 / np.maximum(totals[end] - totals[:end], 1e-12)
        previous.append(int(options.argmax()))
        gains[end] = options[previous[end]] - _CUT_PENALTY
    cuts = [len(levels)]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return cuts[::-1]


def _walk(
    segments: Sequence[list[int]], levels: Numbers, weights: Numbers, window: int, is_change: IsChange
) -> Iterator[Shift]:
    """Go through the segments, of which the first is taken as usual."""
    # Without the shifts, so that a lasting one does not become the usual level and a trend is still followed.
    corrected, seen, usual = levels.copy(), list(segments[0]), list(segments[0])
    shift: Shift | None = None

    def mean(indexes: Sequence[int]) -> float:
        return float(np.dot(corrected[indexes], weights[indexes]) / weights[indexes].sum())

    for segment in segments[1:]:
        before, head = seen[-window:], segment[:window]
        jump = mean(head) - mean(before)
        score = jump / np.sqrt(1 / weights[head].sum() + 1 / weights[before].sum())
        if shift and jump / shift.offsets[0] > 0.5:
            offset = shift.offsets[-1] if 0.67 < jump / shift.offsets[-1] < 1.5 else jump
        else:
            is_sharp = (mean(head[:_EDGE]) - mean(before[-_EDGE:])) * jump > jump**2 / 2
            # The level may have drifted unseen during a long shift.
            is_return = (
                shift and min(len(shift.indexes), len(segment)) > window // 2 and jump * shift.score < 0
            )
            if shift:
                yield shift
            is_new = abs(score) >= MIN_DEVIATIONS and is_sharp and not is_return
            is_new = is_new and not _is_trend(corrected[before + head], weights[before + head], len(before))
            shift = Shift([], [], score) if is_new and is_change(usual[-4 * window :], head, jump) else None
            offset = jump
        seen += segment
        if not shift:
            usual += segment
            continue
        shift.indexes.extend(segment)
        shift.offsets.extend([offset] * len(segment))
        corrected[segment] -= offset
        if len(shift.indexes) > NEW_USUAL and len(segment) > window:
            yield shift
            corrected[shift.indexes], usual = levels[shift.indexes], list(shift.indexes)
            shift = None
    if shift:
        yield shift


def _is_trend(levels: Numbers, weights: Numbers, cut: int) -> bool:
    """Return whether a straight line fits the levels as well as a step at `cut` does."""
    if min(cut, len(levels) - cut) <= MAX_SPIKE:
        return False

    def explained(shape: Numbers) -> float:
        centred = shape - np.average(shape, weights=weights)
        return float(np.dot(weights * centred, levels) ** 2 / np.dot(weights, centred**2))

    places = np.arange(len(levels), dtype=np.float64)
    return explained(places) >= explained((places >= cut).astype(np.float64))
