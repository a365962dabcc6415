"""Numbers and lists, as a finding spells them."""

import math
from collections.abc import Sequence

_MOST_NAMED = 3
_BARS = "·▁▂▃▄▅▆▇█"


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        return f"{', '.join(names[:_MOST_NAMED])} and {len(names) - _MOST_NAMED:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float) -> str:
    if 0 < abs(value) < 1 or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:,.2f}"


def about(value: float) -> str:
    """To two digits."""
    rounded = round(value, 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{rounded:g}" if abs(rounded) < 1000 else figure(rounded)


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def distinct_count(count: int | None, exactness: str | None) -> str:
    if count is None:
        return ""
    return f"≈ {about(count)}" if exactness == "estimate" else f"{'≥ ' * (exactness == 'at least')}{count:,}"


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def sparkline(counts: Sequence[int]) -> str:
    """Only a bar with no rows is a dot."""
    return "".join(_BARS[math.ceil(count * (len(_BARS) - 1) / max(*counts, 1))] for count in counts)
