"""What every format is read into, before the values get their types."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.project.redaction import redact_value
from sqlkit.sql.tables import TextFormat


class Number(str):
    """The digits of a value that its file stores as a number, so that no locale applies to them."""

    __slots__ = ()


@dataclass
class Cells:
    name: str
    columns: list[tuple[str, Any]]
    """Each heading with its values: an Arrow array, or a list of Python values."""
    count: int
    place: Callable[[int], str]
    """Where the user finds a row, such as `line 7`. Only called for a message, so it may be slow."""
    notes: list[str] = field(default_factory=list)
    delimiter: str = ""
    workbook: bool = False
    sheet: str = ""
    from_1904: bool = False
    """Whether the workbook counts its days as old Macs did."""
    typed: bool = False
    """Whether the format tells numbers and lists from text, as JSON does."""
    quoted: bool = False
    """Whether an empty string in it was written as "", which some programs write for NULL."""
    footer: int = 0
    """How many rows below these were left out."""

    def skip_from(self, index: int) -> str:
        """The option that leaves out a row, and all below it."""
        return f"--skip-footer {self.count + self.footer - index}"


@dataclass
class Style:
    """How one file spells its values, and what was noticed on the way."""

    decimal: str | None = None
    day_first: bool | None = None
    decimal_elsewhere: Callable[[], str | None] = lambda: None
    """What the file's other columns prove, for a column that proves nothing itself."""
    day_first_elsewhere: Callable[[], bool | None] = lambda: None
    workbook: bool = False
    text_format: TextFormat = field(default_factory=TextFormat)
    from_1904: bool = False
    infers: bool = True
    """Whether one value may settle how another is read. Not where a batch mixes files."""
    splits: bool = False
    """Whether text may be a collection, by the delimiters of `text_format`."""
    rounds_noise: bool = False
    """Whether 0.0999999999999943 may be 0.1, where it would not fit otherwise."""
    zone: tzinfo | None = None
    """The zone to convert times to that have an offset."""
    unknown: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


class BadValue(Exception):
    """The value at `index` of an array is refused. Callers turn the index into a place."""

    def __init__(self, index: int, problem: str, option: str = "") -> None:
        self.index, self.problem, self.option = index, problem, option
        self.path: tuple[str | int, ...] = ()
        """The keys and positions that lead to it in a nested value."""

    @property
    def inside(self) -> str:
        """`path` for people, such as `data, item 3, tradeDate`."""
        return ", ".join(step if isinstance(step, str) else f"item {step + 1}" for step in self.path)

    def to_error(self, file: str = "", line: int | None = None, part: str = "") -> InputError:
        part = ", ".join(filter(None, [part, self.inside]))
        return InputError(f"{self.problem} {self.option}".strip(), file=file, line=line, part=part)


def quote_value(value: object) -> str:
    """Every value in a message passes through this or `redacted`, since it may be a sensitive one."""
    text = str(value)
    return redact_value(repr(text if len(text) <= 60 else text[:60] + "…"))


def first_true(mask: pa.Array) -> int | None:
    return pc.index(mask, True).as_py() if pc.any(mask).as_py() else None


def refuse(mask: pa.Array, values: pa.Array, problem: str, option: str = "") -> None:
    """Refuse the first value that `mask` marks."""
    if (index := first_true(mask)) is not None:
        raise BadValue(index, f"{quote_value(values[index].as_py())} {problem}", option)


def blanked(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, values.type), values) if pc.any(mask).as_py() else values


def merged(values: list[Any], others: list[Any], name: str) -> list[Any]:
    """One column from two spellings of its key."""
    for index, other in enumerate(others):
        if values[index] is None:
            values[index] = other
        elif other not in (None, values[index]):
            raise BadValue(index, f"two keys give {name} different values.")
    return values
