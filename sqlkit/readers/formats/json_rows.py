"""Read JSON and JSON Lines as rows. Every digit is kept, and every error has its line."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from sqlkit.errors import InputError
from sqlkit.readers.cells import (
    JSON_DECODER,
    BadValue,
    Cells,
    DuplicateKeyObject,
    RowLocation,
    merge_key_values,
    quote_value,
)
from sqlkit.readers.file_bytes import MB, check_count, check_size
from sqlkit.readers.headers import NameMatcher
from sqlkit.sql.tables import Table

MAX_BYTES = 256 * MB
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_GAP = re.compile(r"[ \t\r\n\ufeff,:]*")


def parse(text: str, name: str) -> Iterator[tuple[int, int, Any]]:
    """Yield the start, the end and the value of each top-level JSON value."""
    end = 0
    while (start := _skip(_SPACE, text, end)) < len(text):
        try:
            value, end = JSON_DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
            near = quote_value(text[error.pos : error.pos + 30])
            problem = (
                "it stops in mid-value, so the file may be cut short"
                if cut
                else f"{error.msg.removesuffix(' at').lower()} at {near}"
            )
            raise InputError(
                f"not valid JSON; {problem}.", file=name, line=error.lineno, part=f"character {error.colno}"
            ) from error
        except RecursionError as error:
            raise too_deep_error(name) from error
        yield start, end, value


def too_deep_error(name: str) -> InputError:
    return InputError(f"{name} is nested too deeply; the limit for JSON is about 900 levels.")


def line_of(text: str, name: str, document: int, path: Sequence[str | int] = ()) -> int:
    """Return the line on which a value starts. `path` leads to it from top-level value `document`."""
    at = next(islice(parse(text, name), document, None))[0] if document else _skip(_SPACE, text, 0)
    for step in path:
        if text[at] not in "[{":
            break
        keyed, position, number = text[at] == "{", _skip(_GAP, text, at + 1), 0
        while text[position] not in "]}":
            key = number
            if keyed:
                key, position = JSON_DECODER.raw_decode(text, position)
                position = _skip(_GAP, text, position)
            if str(key).lower() == str(step).lower():
                at = position
                break
            position, number = _skip(_GAP, text, JSON_DECODER.raw_decode(text, position)[1]), number + 1
        else:
            break
    return text.count("\n", 0, at) + 1


def read(data: bytes, name: str, table: Table | None) -> Cells:
    """Read objects as rows. They follow one another, or are in an array, which may be inside an object."""
    check_size(name, len(data), MAX_BYTES, "JSON that is loaded as rows")
    text, names = data.decode(), NameMatcher.of(table) if table else None
    rows: list[Any] = []
    origins: list[tuple[int, tuple[str | int, ...]]] = []
    wrappers = set()
    documents = [value for _, _, value in parse(text, name)]
    for number, value in enumerate(documents):
        # Without a table, only a file's single object can be an envelope. One of several is a row.
        path = _rows_path(value, names) if names or len(documents) == 1 else ()
        for key in path:
            value = value[key]
        if path:
            wrappers.add(".".join(path))
        is_list = isinstance(value, list)
        rows += value if is_list else [value]
        origins += [(number, (*path, i)) for i in range(len(value))] if is_list else [(number, ())]

    def locate(index: int) -> RowLocation:
        number, path = origins[index]
        return RowLocation(line_of(text, name, number, path), f"record {int(path[-1]) + 1}" if path else "")

    notes = [f"{name}: read the rows under '{key}'." for key in sorted(wrappers)]
    cells = Cells(name, [], len(rows), locate, notes, typed=True)
    keys: dict[str, Any] = {}
    for index, row in enumerate(rows):
        if isinstance(row, DuplicateKeyObject):
            raise cells.row_error(index, f"the key {quote_value(row.key)} has two values.")
        if not isinstance(row, dict):
            raise cells.row_error(index, f"expected an object with columns as keys, not {quote_value(row)}.")
        keys |= row
    check_count(name, len(rows) * (len(table.columns) if table else len(keys)))
    columns: dict[str, list[Any]] = {}
    for key in keys:
        if not (column := names.find(key) if names else key):
            columns[key] = [] if names else [row.get(key) for row in rows]
            continue
        try:
            columns[column] = merge_key_values(
                [row.get(key) for row in rows], columns.get(column, []), column
            )
        except BadValue as bad:
            raise cells.row_error(bad.index, bad.problem) from bad
    if table and not rows:
        columns = {column: [] for column in table.names}
    cells.columns = list(columns.items())
    return cells


def _rows_path(value: object, names: NameMatcher | None, depth: int = 3) -> tuple[str, ...]:
    """Return the keys that lead to the rows, if `value` is an envelope such as {"code": 1, "data": [...]}."""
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
            and (not names or _count_known_keys(inner[0], names) > _count_known_keys(value, names))
        ):
            paths.append((key,))
    return paths[0] if len(paths) == 1 else ()


def _count_known_keys(row: dict[str, Any], names: NameMatcher) -> int:
    return sum(names.find(key) is not None for key in row)


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
