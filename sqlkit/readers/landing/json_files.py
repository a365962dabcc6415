"""The files of an external JSON table: one row for each top-level object."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.output.text import join_names
from sqlkit.project.redaction import redacting
from sqlkit.readers import file_bytes
from sqlkit.readers.cells import BadValue, Style, first_true
from sqlkit.readers.formats import json_rows
from sqlkit.readers.headers import Names
from sqlkit.readers.landing import json_arrow
from sqlkit.readers.options import FileRows, ReadOptions
from sqlkit.readers.values import convert
from sqlkit.sql.tables import Table, sensitive_columns

_SPLITTER = msgspec.json.Decoder(msgspec.Raw)
_AS_IT_IS = "A landing folder keeps files as they are, so save it as UTF-8 (from gb18030, perhaps)."


def check(path: Path, table: Table, options: ReadOptions) -> FileRows:
    if path.name.startswith((".", "_")):
        raise InputError(
            f"{path.name}: a landing folder passes over names that start with . or _. Rename it."
        )
    if codecs.lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
        raise InputError(f"{path.name}: --encoding cannot apply. {_AS_IT_IS}")
    (rows,), unknown = read([path], table)
    if all(column.null_count == len(rows) for column in rows.flatten()):
        found = f"has {join_names(sorted(unknown))}" if unknown else "has no values"
        raise InputError(
            f"{path.name} {found}, but {table.short_name} expects the keys {join_names(table.names)}."
        )
    try:
        for field in filter(None, table.properties.get("sqlkit.file.required", "").split(",")):
            _require(rows, field_path(table, field))
    except BadValue as bad:
        raise _placed(bad, path) from None
    return FileRows(pa.Table.from_struct_array(rows), unknown_notes(path.name, table, unknown))


def unknown_notes(where: str, table: Table, keys: set[str]) -> list[str]:
    return (
        [f"{where}: left out keys that {table.short_name} lacks: {join_names(sorted(keys))}."] if keys else []
    )


def read(paths: Sequence[Path], table: Table) -> tuple[list[pa.Array], set[str]]:
    """Each file's responses as structs, and the keys left out. One call parses many small files at once."""
    # Whoever asks, since a folder's index keeps the message for others.
    with redacting(lambda: sensitive_columns(table)):
        return _read(paths, table)


def _read(paths: Sequence[Path], table: Table) -> tuple[list[pa.Array], set[str]]:
    files = [_split(path) for path in paths]
    style = Style(infers=False)
    try:
        rows = json_arrow.read([text for texts in files for text in texts], pa.struct(table.schema), style)
    except (BadValue, RecursionError) as error:
        if len(paths) > 1:
            apart = [read([path], table) for path in paths]
            return [rows for (rows,), _ in apart], set[str]().union(*(keys for _, keys in apart))
        raise (
            _placed(error, paths[0]) if isinstance(error, BadValue) else json_rows.too_deep(paths[0].name)
        ) from None
    parts, start = [], 0
    for texts in files:
        parts.append(rows.slice(start, len(texts)))
        start += len(texts)
    return parts, style.unknown


def field_path(table: Table, field: str) -> list[str]:
    """A property's `data.tradeDate` as the names that lead to it."""
    kind, found = pa.struct(table.schema), []
    for part in field.split("."):
        while pa.types.is_list(kind):
            kind = kind.value_type
        if not (name := pa.types.is_struct(kind) and Names(kind.names).exact(part)):
            raise InputError(
                f"{table.short_name}: its properties name {field.strip()}, which it does not have."
            )
        found.append(name)
        kind = kind.field(name).type
    return found


def _require(array: pa.Array, path: Sequence[str]) -> None:
    if path and pa.types.is_list(array.type):
        with convert.within(array.offsets.to_pylist()):
            _require(array.values, path)
    elif path:
        with convert.under(path[0]):
            _require(pc.struct_field(array, path[0]), path[1:])
    else:
        missing = (convert.trimmed(array) if pa.types.is_string(array.type) else array).is_null()
        if (index := first_true(missing)) is not None:
            raise BadValue(index, "it is missing, and every row needs one.")


def _text(path: Path) -> bytes:
    return file_bytes.to_utf8(file_bytes.read_bytes(path), path.name, "utf-8", _AS_IT_IS)


def _split(path: Path) -> Sequence[json_arrow.Json]:
    data = _text(path)
    texts: Sequence[json_arrow.Json] = []
    try:
        with suppress(msgspec.DecodeError):
            texts = _SPLITTER.decode_lines(data)
    except RecursionError:
        raise json_rows.too_deep(path.name) from None
    if not texts:
        # The standard parser can say where the fault is, and also takes NaN.
        text = data.decode()
        texts = [text[start:end].encode() for start, end, _ in json_rows.parse(text, path.name)]
    if not texts:
        raise InputError(f"{path.name} is empty.")
    for number, raw in enumerate(texts):
        if memoryview(raw)[0] != ord("{"):
            raise _placed(BadValue(number, "expected a JSON object, or one on each line."), path)
    return texts


def _placed(bad: BadValue, path: Path) -> InputError:
    # Options are not kept with a landed file, so they are no remedy.
    bad.option = bad.option and "Write dates year first, and numbers as JSON numbers."
    return bad.to_error(
        part=f"{path.name}, line {json_rows.line_of(_text(path).decode(), path.name, bad.index, bad.path)}"
    )


def date_spans(rows: pa.Array, path: Sequence[str]) -> tuple[int, tuple[tuple[date, date], ...], bool]:
    """How many values `path` leads to, each year's first and last, and whether anything is undated."""
    if not path:
        return len(rows), (), True
    undated = False
    for name in path:
        rows = pc.struct_field(rows, name)
        while pa.types.is_list(rows.type):
            undated |= not all(rows.value_lengths().to_pylist())
            rows = rows.flatten()
    days = rows.unique()
    if not pa.types.is_date(days.type):
        try:
            days = convert.to_type(days, pa.timestamp("us"), Style(infers=False)).cast(
                pa.date32(), safe=False
            )
        except BadValue:
            return len(rows), (), True
    years: dict[int, tuple[date, date]] = {}
    for day in sorted(days.drop_null().to_pylist()):
        years[day.year] = (years.get(day.year, (day,))[0], day)
    return len(rows), tuple(years.values()), undated or days.null_count > 0
