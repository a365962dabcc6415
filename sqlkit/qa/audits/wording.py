"""Numbers and places, as a finding spells them."""

from collections.abc import Iterable

import pyarrow as pa

_MOST_NAMED = 3


def places(kind: pa.DataType) -> int:
    return int(kind.scale) if pa.types.is_decimal(kind) else 0 if pa.types.is_integer(kind) else 4


def some(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def on(partitions: Iterable[str]) -> str:
    """Words to follow a clause; none for a table without partitions."""
    named = some(sorted(filter(None, partitions)))
    return f" on {named}" if named else ""


def rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
