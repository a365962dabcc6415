"""Guess what another job's names and values stand for. A guess is only ever proposed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from difflib import SequenceMatcher

from sqlkit.sql.periods import Period

_ALIKE = 0.8
_FAR_YEAR = "2099"
_PATTERNS = ("yyyyMMdd", "yyyy-MM-dd", "yyyy/MM/dd", "yyyy.MM.dd", "yyyy_MM_dd", "yyyyMM", "yyyy-MM", "yyyy")
Sample = Mapping[str, Sequence[str | None]]


def likeness(one: str, other: str) -> float:
    one, other = (re.sub(r"[\W_]", "", text.lower()) for text in (one, other))
    return SequenceMatcher(None, one, other).ratio()


def pair_up(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """Each of ours with the one of theirs that is spelt most like it, if one is close."""
    others = list(theirs)
    scored = sorted((-likeness(one, other), one, other) for one in ours for other in others)
    pairs: dict[str, str] = {}
    for score, one, other in scored:
        if -score >= _ALIKE and one not in pairs and other not in pairs.values():
            pairs[one] = other
    return pairs


def labels(ours: Sequence[str], theirs: Iterable[str]) -> dict[str, list[str]]:
    """Ours, each with its stored spellings; those that are stored only as we spell them are left out."""
    found: dict[str, list[str]] = {}
    for label in sorted(set(theirs).difference(ours)):
        first, second, *_ = sorted([(likeness(one, label), one) for one in ours] + [(0.0, "")], reverse=True)
        if first[0] >= _ALIKE and first[0] > second[0]:
            found.setdefault(first[1], []).append(label)
    return found


def spelling(values: Sequence[str | None]) -> Period | None:
    """The pattern that spells most of these values."""
    given = [value for value in values if value and not is_far(value)]
    fits = ((sum(map(period.matches, given)), period) for period in map(Period, _PATTERNS))
    count, period = max(fits, key=lambda fit: fit[0])
    return period if count * 2 > len(given) else None


def is_far(value: str | None) -> bool:
    """Whether it could mark an open end."""
    return value is None or bool(re.fullmatch(r"\d{4}\D?\d\d\D?\d\d", value) and value[:4] >= _FAR_YEAR)


def start_column(sample: Sample, end: str) -> str | None:
    """Of the columns of days, the one whose days most often end a version, or follow on an inclusive end, and
    seldom lie after its own end."""
    ends = sample[end]

    def fit(name: str) -> int:
        pairs = [(start, own_end) for start, own_end in zip(sample[name], ends, strict=True) if own_end]
        starts, period = set(sample[name]), spelling(sample[name])
        assert period
        days = [period.start(day) for day in starts if day and period.matches(day)]
        eves = {period.format(day - timedelta(1)) for day in days}
        return max(
            sum((own_end in starts) - (start is None or start >= own_end) for start, own_end in pairs),
            sum((own_end in eves) - (start is None or start > own_end) for start, own_end in pairs),
        )

    return max((name for name in sample if name != end and spelling(sample[name])), key=fit, default=None)


def end_column(sample: Sample) -> str | None:
    """A marked open end tells more than NULL, which any column may hold."""

    def openness(name: str) -> tuple[int, int]:
        return sum(1 for value in sample[name] if value and is_far(value)), sum(map(is_far, sample[name]))

    days = [name for name, values in sample.items() if spelling(values) or openness(name)[0] == len(values)]
    return max((name for name in days if any(openness(name))), key=openness, default=None)
