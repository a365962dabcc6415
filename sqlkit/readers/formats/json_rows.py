"""JSON as Python values, with every digit kept and every fault placed."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, Cells, Number, merged, quote_value
from sqlkit.readers.file_bytes import MB, check_count, check_size
from sqlkit.readers.headers import Names
from sqlkit.sql.tables import Table

MAX_BYTES = 256 * MB
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_GAP = re.compile(r"[ \t\r\n\ufeff,:]*")


class Clash(dict[str, Any]):
    """An object that gives `key` two values."""

    key: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and (keys := [key for key, value in pairs if found[key] != value]):
        found = Clash(found)
        found.key = keys[0]
    return found


def _constant(text: str) -> Number | None:
    # Python and pandas write NaN for a missing number.
    return None if text == "NaN" else Number(text)


DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=_constant, object_pairs_hook=_object
)


def parse(text: str, name: str) -> Iterator[tuple[int, int, Any]]:
    """Each top-level value, after its start and end."""
    end = 0
    while (start := _skip(_SPACE, text, end)) < len(text):
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
            near = quote_value(text[error.pos : error.pos + 30])
            problem = (
                "it stops in mid-value, so the file may be cut short"
                if cut
                else f"{error.msg.removesuffix(' at').lower()} at {near}"
            )
            raise InputError(
                f"{name}, line {error.lineno}, character {error.colno}: not valid JSON; {problem}."
            ) from None
        except RecursionError:
            raise too_deep(name) from None
        yield start, end, value


def too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested too deeply; the limit for JSON is about 900 levels.")


def line_of(text: str, name: str, document: int, path: Sequence[str | int] = ()) -> int:
    """The line on which a value starts, given the keys and positions that lead to it."""
    at = next(islice(parse(text, name), document, None))[0] if document else _skip(_SPACE, text, 0)
    for step in path:
        if text[at] not in "[{":
            break
        keyed, position, number = text[at] == "{", _skip(_GAP, text, at + 1), 0
        while text[position] not in "]}":
            key = number
            if keyed:
                key, position = DECODER.raw_decode(text, position)
                position = _skip(_GAP, text, position)
            if str(key).lower() == str(step).lower():
                at = position
                break
            position, number = _skip(_GAP, text, DECODER.raw_decode(text, position)[1]), number + 1
        else:
            break
    return text.count("\n", 0, at) + 1


def read(data: bytes, name: str, table: Table | None) -> Cells:
    """Rows from objects: one after another, in an array, or in an array that an object wraps."""
    check_size(name, len(data), MAX_BYTES, "JSON that is loaded as rows")
    text, names = data.decode(), Names.of(table) if table else None
    rows: list[Any] = []
    places: list[tuple[int, tuple[str | int, ...]]] = []
    wrappers = set()
    documents = [value for _, _, value in parse(text, name)]
    for number, value in enumerate(documents):
        # Among several objects, one that holds a list is a row like the others.
        path = _rows_path(value, names) if names or len(documents) == 1 else ()
        for key in path:
            value = value[key]
        if path:
            wrappers.add(".".join(path))
        many = isinstance(value, list)
        rows += value if many else [value]
        places += [(number, (*path, i)) for i in range(len(value))] if many else [(number, ())]

    def place(index: int) -> str:
        number, path = places[index]
        return f"line {line_of(text, name, number, path)}" + (f", record {int(path[-1]) + 1}" if path else "")

    keys: dict[str, Any] = {}
    for index, row in enumerate(rows):
        if isinstance(row, Clash):
            raise InputError(f"{name}, {place(index)}: the key {quote_value(row.key)} has two values.")
        if not isinstance(row, dict):
            raise InputError(
                f"{name}, {place(index)}: expected an object with columns as keys, not {quote_value(row)}."
            )
        keys |= row
    check_count(name, len(rows) * (len(table.columns) if table else len(keys)))
    columns: dict[str, list[Any]] = {}
    for key in keys:
        if not (column := names.find(key) if names else key):
            columns[key] = [] if names else [row.get(key) for row in rows]
            continue
        try:
            columns[column] = merged([row.get(key) for row in rows], columns.get(column, []), column)
        except BadValue as bad:
            raise bad.to_error(part=f"{name}, {place(bad.index)}") from None
    if table and not rows:
        columns = {column: [] for column in table.names}
    notes = [f"{name}: read the rows under '{key}'." for key in sorted(wrappers)]
    return Cells(name, list(columns.items()), len(rows), place, notes, typed=True)


def _rows_path(value: object, names: Names | None, depth: int = 3) -> tuple[str, ...]:
    """The keys that lead to the rows, if `value` is an envelope such as {"code": 1, "data": [...]}."""
    if not isinstance(value, dict) or not depth:
        return ()
    paths = []
    for key, inner in value.items():
        if not isinstance(inner, list | dict) or (names and names.find(key)):
            continue
        if isinstance(inner, dict):
            if path := _rows_path(inner, names, depth - 1):
                paths.append((key, *path))
        elif (
            inner
            and isinstance(inner[0], dict)
            and (not names or _known(inner[0], names) > _known(value, names))
        ):
            paths.append((key,))
    return paths[0] if len(paths) == 1 else ()


def _known(row: dict[str, Any], names: Names) -> int:
    return sum(names.find(key) is not None for key in row)


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
