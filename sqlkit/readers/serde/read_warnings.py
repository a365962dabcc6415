"""Count the problems that Hive would ignore silently, and record where each first occurs."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.cells import quote_value

_MAX_EXAMPLES = 3
_MAX_NOTES = 20


class ReadWarning(Enum):
    """A kind of problem, with its message in the singular and in the plural."""

    BAD = ("bad value is NULL", "bad values are NULL")
    BAD_KEY = ("map entry is left out for its bad key", "map entries are left out for their bad keys")
    BAD_LINE = ("line is not a JSON object, and is all NULL", "lines are not JSON objects, and are all NULL")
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


class WarningCounter:
    """Counts the warnings of one read by kind and column, and keeps a few examples of each."""

    def __init__(self) -> None:
        self._counts: dict[tuple[ReadWarning, str], _Count] = defaultdict(_Count)

    @property
    def bad_values(self) -> int:
        bad = (ReadWarning.BAD, ReadWarning.BAD_KEY, ReadWarning.BAD_LINE)
        return sum(count.total for (warning, _), count in self._counts.items() if warning in bad)

    def add(self, warning: ReadWarning, source: "ValueSource", mask: pa.Array, texts: pa.Array) -> None:
        if not len(indices := pc.indices_nonzero(mask)):
            return
        count = self._counts[warning, source.column]
        count.total += len(indices)
        for index in indices[: _MAX_EXAMPLES - len(count.examples)].to_pylist():
            text = texts[index].as_py()
            text = text.decode(errors="replace") if isinstance(text, bytes) else text
            value = f" ({quote_value(text)})" if text and not source.sensitive else ""
            count.examples.append(f"{source.file}, line {source.lines[index]}{value}")

    def notes(self) -> list[str]:
        notes = []
        for warning, column in sorted(
            self._counts, key=lambda key: (list(ReadWarning).index(key[0]), key[1])
        ):
            count = self._counts[warning, column]
            omitted = count.total - len(count.examples)
            places = "; ".join([*count.examples, *([f"and {omitted:,} more"] if omitted else [])])
            summary = f"{count.total:,} {warning.value[count.total > 1]}"
            notes.append(f"{column}: {summary}: {places}." if column else f"{summary}: {places}.")
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"There are {len(notes) - _MAX_NOTES:,} more such warnings."]
        if bad := self.bad_values:
            notes.insert(0, f"{bad:,} {ReadWarning.BAD.value[bad > 1]}.")
        return notes


@dataclass(frozen=True)
class ValueSource:
    """The file, lines and column that an array's values come from. Conversions report problems through it."""

    warnings: WarningCounter
    file: str
    lines: pa.Array
    """The line of each value."""
    column: str = ""
    keys: bool = False
    """Whether the values are the keys of maps."""
    sensitive: bool = False

    def for_column(self, name: str, type_name: str, sensitive: bool) -> "ValueSource":
        kind = type_name if len(type_name) <= 40 else f"{type_name[:40]}…"
        return replace(self, column=f"Column {name} ({kind})", sensitive=sensitive)

    def for_items(self, lists: pa.ListArray) -> "ValueSource":
        """Return the source of the items of `lists`."""
        return replace(self, lines=self.lines.take(pc.list_parent_indices(lists)))

    def error(self, index: int, message: str) -> InputError:
        return InputError(message, file=self.file, line=self.lines[index].as_py())

    def for_keys(self) -> "ValueSource":
        return replace(self, keys=True)

    def warn(self, warning: ReadWarning, mask: pa.Array, texts: pa.Array) -> None:
        """Record a warning for each value where `mask` is true."""
        is_lost = warning in (ReadWarning.BAD, ReadWarning.EMPTY)
        self.warnings.add(ReadWarning.BAD_KEY if self.keys and is_lost else warning, self, mask, texts)
