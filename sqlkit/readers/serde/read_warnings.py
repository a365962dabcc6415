"""What Hive would pass over in silence: how often it happened, and where first."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import quote_value

_EXAMPLES = 3
_MOST_NOTES = 20


class ReadWarning(Enum):
    """Each is said of one, and of several."""

    BAD = ("bad value is NULL", "bad values are NULL")
    BAD_KEY = ("map entry is left out for its bad key", "map entries are left out for their bad keys")
    BAD_LINE = ("line is no JSON object, and is all NULL", "lines are no JSON objects, and are all NULL")
    EMPTY = ("empty value is NULL", "empty values are NULL")
    CUT = ("value is cut to length", "values are cut to length")
    GARBLED = ("value is not UTF-8 text, and has � in it", "values are not UTF-8 text, and have � in them")
    FALSE = (
        "value is neither true nor false, and is false",
        "values are neither true nor false, and are false",
    )
    QUOTED = (
        "number is in quotes, on which Hive 2.3 would fail",
        "numbers are in quotes, on which Hive 2.3 would fail",
    )
    SHORT = ("line lacks its last fields, which are NULL", "lines lack their last fields, which are NULL")
    LONG = ("line has more fields than the table", "lines have more fields than the table")


@dataclass
class _Count:
    total: int = 0
    examples: list[str] = field(default_factory=list)


class Tally:
    def __init__(self) -> None:
        self._counts: dict[tuple[ReadWarning, str], _Count] = defaultdict(_Count)

    @property
    def bad_values(self) -> int:
        bad = (ReadWarning.BAD, ReadWarning.BAD_KEY, ReadWarning.BAD_LINE)
        return sum(count.total for (mishap, _), count in self._counts.items() if mishap in bad)

    def add(self, mishap: ReadWarning, place: "Place", where: pa.Array, texts: pa.Array) -> None:
        if not len(found := pc.indices_nonzero(where)):
            return
        count = self._counts[mishap, place.column]
        count.total += len(found)
        for index in found[: _EXAMPLES - len(count.examples)].to_pylist():
            text = texts[index].as_py()
            text = text.decode(errors="replace") if isinstance(text, bytes) else text
            value = f" ({quote_value(text)})" if text and not place.sensitive else ""
            count.examples.append(f"{place.file}, line {place.lines[index]}{value}")

    def notes(self) -> list[str]:
        notes = []
        for mishap, column in sorted(self._counts, key=lambda key: (list(ReadWarning).index(key[0]), key[1])):
            count = self._counts[mishap, column]
            more = count.total - len(count.examples)
            places = "; ".join([*count.examples, *([f"and {more:,} more"] if more else [])])
            what = f"{count.total:,} {mishap.value[count.total > 1]}"
            notes.append(f"{column}: {what}: {places}." if column else f"{what}: {places}.")
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such remarks."]
        if bad := self.bad_values:
            notes.insert(0, f"{bad:,} {ReadWarning.BAD.value[bad > 1]}.")
        return notes


@dataclass(frozen=True)
class Place:
    """Where the values of an array come from."""

    tally: Tally
    file: str
    lines: pa.Array
    """The line of each value."""
    column: str = ""
    keys: bool = False
    """The values are the keys of maps."""
    sensitive: bool = False

    def in_column(self, name: str, spelling: str, sensitive: bool) -> "Place":
        kind = spelling if len(spelling) <= 40 else f"{spelling[:40]}…"
        return replace(self, column=f"Column {name} ({kind})", sensitive=sensitive)

    def within(self, lists: pa.ListArray) -> "Place":
        """That of the lists' items."""
        return replace(self, lines=self.lines.take(pc.list_parent_indices(lists)))

    def of_keys(self) -> "Place":
        return replace(self, keys=True)

    def note(self, mishap: ReadWarning, where: pa.Array, texts: pa.Array) -> None:
        is_lost = mishap in (ReadWarning.BAD, ReadWarning.EMPTY)
        self.tally.add(ReadWarning.BAD_KEY if self.keys and is_lost else mishap, self, where, texts)
