"""Guess what the names and values in another job's table mean. A guess is only proposed, never applied."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from difflib import SequenceMatcher

from sqlkit.sql.periods import Period

_MIN_SIMILARITY = 0.8
_FAR_YEAR = "2099"
_PATTERNS = ("yyyyMMdd", "yyyy-MM-dd", "yyyy/MM/dd", "yyyy.MM.dd", "yyyy_MM_dd", "yyyyMM", "yyyy-MM", "yyyy")
Sample = Mapping[str, Sequence[str | None]]


def similarity(one: str, other: str) -> float:
    one, other = (re.sub(r"[\W_]", "", text.lower()) for text in (one, other))
    return SequenceMatcher(None, one, other).ratio()


def pair_up(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """Pair each of our names with the most similar of theirs, if one is similar enough."""
    others = list(theirs)
    scored = sorted((-similarity(one, other), one, other) for one in ours for other in others)
    pairs: dict[str, str] = {}
    for score, one, other in scored:
        if -score >= _MIN_SIMILARITY and one not in pairs and other not in pairs.values():
            pairs[one] = other
    return pairs


def match_labels(ours: Sequence[str], theirs: Iterable[str]) -> dict[str, list[str]]:
    """Map each of our labels to the stored labels that resemble it. Exact matches are left out."""
    variants: dict[str, list[str]] = {}
    for label in sorted(set(theirs).difference(ours)):
        first, second, *_ = sorted(
            [(similarity(one, label), one) for one in ours] + [(0.0, "")], reverse=True
        )
        if first[0] >= _MIN_SIMILARITY and first[0] > second[0]:
            variants.setdefault(first[1], []).append(label)
    return variants


def detect_period(values: Sequence[str | None]) -> Period | None:
    """Return the period format that most of these values have, if there is one."""
    dates = [value for value in values if value and not is_open_end(value)]
    fits = ((sum(map(period.matches, dates)), period) for period in map(Period, _PATTERNS))
    count, period = max(fits, key=lambda fit: fit[0])
    return period if count * 2 > len(dates) else None


def is_open_end(value: str | None) -> bool:
    """Return whether a value could mark an open version: it is NULL, or a date far in the future."""
    return value is None or bool(re.fullmatch(r"\d{4}\D?\d\d\D?\d\d", value) and value[:4] >= _FAR_YEAR)


def start_column(sample: Sample, end: str) -> str | None:
    """Guess which column holds the first day of a zipper's (SCD2) versions.

    Its days most often equal another version's end, or follow it by one day, and are seldom after their own.
    """
    ends = sample[end]

    def score(name: str) -> int:
        pairs = [(start, own_end) for start, own_end in zip(sample[name], ends, strict=True) if own_end]
        starts, period = set(sample[name]), detect_period(sample[name])
        assert period
        days = [period.start(day) for day in starts if day and period.matches(day)]
        days_before = {period.format(day - timedelta(1)) for day in days}
        return max(
            sum((own_end in starts) - (start is None or start >= own_end) for start, own_end in pairs),
            sum((own_end in days_before) - (start is None or start > own_end) for start, own_end in pairs),
        )

    return max(
        (name for name in sample if name != end and detect_period(sample[name])), key=score, default=None
    )


def end_column(sample: Sample) -> str | None:
    """Guess which column holds the end of a version. A far date counts more than NULL, which is common."""

    def openness(name: str) -> tuple[int, int]:
        return sum(1 for value in sample[name] if value and is_open_end(value)), sum(
            map(is_open_end, sample[name])
        )

    days = [
        name for name, values in sample.items() if detect_period(values) or openness(name)[0] == len(values)
    ]
    return max((name for name in days if any(openness(name))), key=openness, default=None)
