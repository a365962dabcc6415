"""Find a file's header row, and match its headings or JSON keys to a table's columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sqlkit.errors import InputError
from sqlkit.sql.tables import Table

HEADER_ROWS = 100
"""The header must be among this many rows at the top."""
_COMMENT = re.compile(r"# |.*[:：]\s*$")


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return a name without case, spaces, separators or quotes, for a loose comparison."""
    return re.sub(r"[\s_\-*\ufeff\u200b`\"']", "", unicodedata.normalize("NFKC", name)).casefold()


class NameMatcher:
    """Finds the column that a heading means: by its exact name, by a loose match, or by its comment."""

    def __init__(self, names: Iterable[str], comments: Iterable[str] = ()) -> None:
        self._exact = {name.lower(): name for name in names}
        columns = list(self._exact.values())
        self._loose = _unambiguous_names(zip(comments, columns, strict=False)) | _unambiguous_names(
            zip(columns, columns, strict=True)
        )

    @classmethod
    def of(cls, table: Table) -> "NameMatcher":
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
            or self._loose.get(normalize_name(heading))
            or (qualified and self.exact(qualified[1]))
            or self._find_name_and_comment(heading)
            # Some programs write the header as a comment.
            or self._loose.get(normalize_name(heading).removeprefix("#"))
        )

    def _find_name_and_comment(self, heading: str) -> str | None:
        """Match a heading such as `Full name (name)`. Other brackets may hold a unit, so do not match."""
        parts = re.fullmatch(r"(.+)\((.+)\)", normalize_name(heading))
        columns = {self._loose.get(part) for part in parts.groups()} if parts else set()
        return columns.pop() if len(columns) == 1 else None

    def continues_header(self, header: Sequence[str], row: Sequence[object]) -> bool:
        """Return whether the row below a header is part of it: the columns' other names, or dashes."""
        pairs = [(self.find(heading), str(cell)) for heading, cell in zip(header, row, strict=False)]
        known = [self.find(cell) == name or bool(re.fullmatch("--+", cell)) for name, cell in pairs if name]
        return len(known) > 1 and all(known)

    def score(self, row: Sequence[str], first: bool) -> int:
        """Return how many columns a row names, or 0 if it looks like data."""
        filled = [cell for cell in row if cell.strip()]
        columns = {self.find(cell) for cell in filled} - {None}
        exact = sum(self.exact(cell) is not None for cell in filled)
        return (
            len(columns) if 2 * len(columns) >= len(filled) or len(columns) > 2 or exact > (not first) else 0
        )


def guess_header_index(rows: Sequence[Sequence[str]]) -> int:
    """Guess the header without a table's names: it is the first row with too many cells to be a title."""
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    widest = max(map(sum, filled), default=0)
    for index, row in enumerate(filled):
        # pandas gives its index no heading.
        full = 2 * sum(row) > widest or (any(row) and not row[0] and sum(row) == widest - 1)
        if full and not (_COMMENT.match(rows[index][0]) and _is_above_header(rows, index)):
            return index
    return 0


def _is_above_header(rows: Sequence[Sequence[str]], index: int) -> bool:
    """Return whether the next row that is not a comment has only words, and so may be the real header."""
    below = next((row for row in rows[index + 1 :] if any(row) and not _COMMENT.match(row[0])), ())
    return bool(below) and not any(cell.strip().lstrip("-")[:1].isdigit() for cell in below)


def numbered_headings(count: int) -> list[str]:
    return [f"c{number}" for number in range(1, count + 1)]


def skipped_notes(name: str, above: Sequence[Sequence[str]], place: str) -> list[str]:
    any_text = any(cell.strip() for row in above for cell in row)
    return [f"{name}: skipped the text above the header on {place}."] if any_text else []


def title_notes(
    name: str, above: Sequence[Sequence[str]], header: Sequence[str], start: int, unit: str = "line"
) -> list[str]:
    """Return a note on the rows above a header. Refuse the file if those rows could be data."""
    rows, place = [row for row in above if not (row and _COMMENT.match(row[0]))], f"{unit} {start}"
    widths = [sum(bool(cell.strip()) for cell in row) for row in (*rows, header)]
    if any(width >= widths[-1] for width in widths[:-1]):
        raise InputError(
            f"{place} names the columns, but a full row is above it. "
            f"To skip what is above it, give --header-line {start}. If every row is data, give --no-header.",
            file=name,
        )
    return skipped_notes(name, above, place)


def _unambiguous_names(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """Map each normalized alias to its column, or to None if several columns share the alias."""
    columns: dict[str, str | None] = {}
    for alias, name in pairs:
        if key := normalize_name(alias):
            columns[key] = None if key in columns else name
    return columns
