"""Format numbers and lists for messages and pages.

Almost every package uses this module, so it imports only the standard library.
"""

import math
from collections.abc import Sequence

_MAX_NAME_LENGTH = 100
_BARS = "·▁▂▃▄▅▆▇█"


def join_names(names: Sequence[str], limit: int = 12) -> str:
    """Return "a, b, c", or "a, b and 5 more" if there are more than `limit` names."""
    text = ", ".join(shorten(name, _MAX_NAME_LENGTH) for name in names[:limit])
    return f"{text} and {len(names) - limit:,} more" if len(names) > limit else text


def join_with_and(names: Sequence[str]) -> str:
    """Return "a, b and c", or "a, b, c and 5 more" if there are more than four names."""
    if len(names) > 4:
        return join_names(names, 3)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def pluralize(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_bytes(count: int) -> str:
    """Return "850 bytes" or "1.2 GB"."""
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if count >= 10**power:
            return f"{count / 10**power:,.1f} {unit}"
    return pluralize(count, "byte")


def shorten(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def format_number(value: float) -> str:
    """Format a measured value with few digits: 0.123, 12.35 or 1,235."""
    if 0 < abs(value) < 1 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:,.2f}"


def format_estimate(value: float) -> str:
    """Format a value rounded to two significant digits."""
    rounded = round(value, 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{rounded:g}" if abs(rounded) < 1000 else format_number(rounded)


def format_percent(share: float) -> str:
    """Format a share of 0 to 1. It is never rounded to 0% or to 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def format_distinct_count(count: int | None, exactness: str | None) -> str:
    """Format a count of distinct values, with ≈ before an estimate and ≥ before a lower bound."""
    if count is None:
        return ""
    if exactness == "estimate":
        return f"≈ {format_estimate(count)}"
    return f"≥ {count:,}" if exactness == "at least" else f"{count:,}"


def sparkline(counts: Sequence[int]) -> str:
    """Draw a bar chart in one line of text. Only a count of 0 is drawn as a dot."""
    return "".join(_BARS[math.ceil(count * (len(_BARS) - 1) / max(*counts, 1))] for count in counts)
