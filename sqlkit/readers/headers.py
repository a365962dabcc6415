"""Match a file's headings and keys to a table's columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sqlkit.errors import InputError
from sqlkit.sql.tables import Table

HEADER_ROWS = 100
"""How many rows from the top may be the header."""
_REMARK = re.compile(r"# |.*[:：]\s*$")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    return re.sub(r"[\s_\-*\ufeff\u200b`\"']", "", unicodedata.normalize("NFKC", name)).casefold()


class Names:
    """Finds the name that a heading means: as it is, loosely spelt, or as its comment."""

    def __init__(self, names: Iterable[str], comments: Iterable[str] = ()) -> None:
        self._exact = {name.lower(): name for name in names}
        own = list(self._exact.values())
        self._loose = _unique(zip(comments, own, strict=False)) | _unique(zip(own, own, strict=True))

    @classmethod
    def of(cls, table: Table) -> "Names":
        return cls(table.names, [column.comment for column in table.columns])

    def exact(self, heading: str) -> str | None:
        return self._exact.get(heading.strip().lower())

    def find(self, heading: str) -> str | None:
        if len(heading) > 300:
            return None
        # Beeline writes table.column.
        qualified = re.fullmatch(r"\s*\w+\.(\w+)\s*", heading)
        return (
            self.exact(heading)
            or self._loose.get(fold(heading))
            or (qualified and self.exact(qualified[1]))
            or self._named_twice(heading)
            # Some programs write the header as a comment.
            or self._loose.get(fold(heading).removeprefix("#"))
        )

    def _named_twice(self, heading: str) -> str | None:
        """A heading such as `Full name (name)`. Other brackets may hold a unit, which must not be lost."""
        parts = re.fullmatch(r"(.+)\((.+)\)", fold(heading))
        found = {self._loose.get(part) for part in parts.groups()} if parts else set()
        return found.pop() if len(found) == 1 else None

    def repeats(self, header: Sequence[str], row: Sequence[object]) -> bool:
        """Whether the row below a header is part of it: the columns' other names, or a rule."""
        pairs = [(self.find(heading), str(cell)) for heading, cell in zip(header, row, strict=False)]
        known = [self.find(cell) == name or bool(re.fullmatch("--+", cell)) for name, cell in pairs if name]
        return len(known) > 1 and all(known)

    def score(self, row: Sequence[str], first: bool) -> int:
        """How many columns a row names, or 0 if it looks like data."""
        filled = [cell for cell in row if cell.strip()]
        found = {self.find(cell) for cell in filled} - {None}
        exact = sum(self.exact(cell) is not None for cell in filled)
        return len(found) if 2 * len(found) >= len(filled) or len(found) > 2 or exact > (not first) else 0


def header_index(rows: Sequence[Sequence[str]]) -> int:
    """With no names to look for, the header is the first row that is too full to be a title."""
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    most = max(map(sum, filled), default=0)
    for index, row in enumerate(filled):
        # pandas gives its index no heading.
        full = 2 * sum(row) > most or (any(row) and not row[0] and sum(row) == most - 1)
        if full and not (_REMARK.match(rows[index][0]) and _is_above_header(rows, index)):
            return index
    return 0


def _is_above_header(rows: Sequence[Sequence[str]], index: int) -> bool:
    """Whether the next row that is no remark has words only."""
    below = next((row for row in rows[index + 1 :] if any(row) and not _REMARK.match(row[0])), ())
    return bool(below) and not any(cell.strip().lstrip("-")[:1].isdigit() for cell in below)


def numbered(count: int) -> list[str]:
    """Headings for a file that has none."""
    return [f"c{number}" for number in range(1, count + 1)]


def skipped_notes(name: str, above: Sequence[Sequence[str]], place: str) -> list[str]:
    any_text = any(cell.strip() for row in above for cell in row)
    return [f"{name}: skipped what stands above the header on {place}."] if any_text else []


def title_notes(
    name: str, above: Sequence[Sequence[str]], header: Sequence[str], start: int, unit: str = "line"
) -> list[str]:
    """Report the rows above a header, and refuse them if they could be data."""
    rows, place = [row for row in above if not (row and _REMARK.match(row[0]))], f"{unit} {start}"
    widths = [sum(bool(cell.strip()) for cell in row) for row in (*rows, header)]
    if any(width >= widths[-1] for width in widths[:-1]):
        raise InputError(
            f"{name}: {place} names the columns, but a full row stands above it. "
            f"To skip what is above it, give --header-line {start}. If every row is data, give --no-header."
        )
    return skipped_notes(name, above, place)


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for spelling, name in pairs:
        if key := fold(spelling):
            found[key] = None if key in found else name
    return found
