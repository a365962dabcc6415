"""Where a rule fails, in a few words."""

from collections.abc import Iterable

from sqlkit.output.text import join_with_and


def some(names: Iterable[str]) -> str:
    return join_with_and(list(dict.fromkeys(names)))


def on(partitions: Iterable[str]) -> str:
    """Words to follow a clause; none for a table without partitions."""
    named = some(sorted(filter(None, partitions)))
    return f" on {named}" if named else ""
