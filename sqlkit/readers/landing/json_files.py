"""Read and check the files of a landing folder. Each top-level JSON object is one row."""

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
from sqlkit.readers.cells import BadValue, ValueStyle, first_true
from sqlkit.readers.file_bytes import HIDDEN_PREFIXES
from sqlkit.readers.formats import json_rows
from sqlkit.readers.headers import NameMatcher
from sqlkit.readers.landing import json_arrow
from sqlkit.readers.options import FileRows, ReadOptions
from sqlkit.readers.values import convert
from sqlkit.sql.tables import Table, sensitive_columns

_SPLITTER = msgspec.json.Decoder(msgspec.Raw)
_ENCODING_ADVICE = "A landing folder keeps files as they are, so save it as UTF-8 (from gb18030, perhaps)."


def check(path: Path, table: Table, options: ReadOptions) -> FileRows:
    """Return the rows of a file that is about to be added to the folder, or refuse the file."""
    if path.name.startswith(HIDDEN_PREFIXES):
        raise InputError("a landing folder ignores names that start with . or _. Rename it.", file=path.name)
    if codecs.lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
        raise InputError(f"--encoding cannot apply. {_ENCODING_ADVICE}", file=path.name)
    (rows,), unknown = read([path], table)
    if all(column.null_count == len(rows) for column in rows.flatten()):
        problem = f"has {join_names(sorted(unknown))}" if unknown else "has no values"
        raise InputError(
            f"{path.name} {problem}, but {table.short_name} expects the keys {join_names(table.names)}."
        )
    try:
        for field in filter(None, table.properties.get("sqlkit.file.required", "").split(",")):
            _require_values(rows, field_path(table, field))
    except BadValue as bad:
        raise _error_in_file(bad, path) from bad
    return FileRows(pa.Table.from_struct_array(rows), unknown_notes(path.name, table, unknown))


def unknown_notes(where: str, table: Table, keys: set[str]) -> list[str]:
    return (
        [f"{where}: left out keys that {table.short_name} lacks: {join_names(sorted(keys))}."] if keys else []
    )


def read(paths: Sequence[Path], table: Table) -> tuple[list[pa.Array], set[str]]:
    """Return each file's rows as structs, and the unknown keys. One call parses many small files at once."""
    # Mask for every user, since the folder's index stores the message and shows it to others.
    with redacting(lambda: sensitive_columns(table)):
        return _read(paths, table)


def _read(paths: Sequence[Path], table: Table) -> tuple[list[pa.Array], set[str]]:
    files = [_split_objects(path) for path in paths]
    style = ValueStyle(infers=False)
    try:
        rows = json_arrow.read([text for texts in files for text in texts], pa.struct(table.schema), style)
    except (BadValue, RecursionError) as error:
        if len(paths) > 1:
            results = [read([path], table) for path in paths]
            return [rows for (rows,), _ in results], set[str]().union(*(keys for _, keys in results))
        raise (
            _error_in_file(error, paths[0])
            if isinstance(error, BadValue)
            else json_rows.too_deep_error(paths[0].name)
        ) from error
    parts, start = [], 0
    for texts in files:
        parts.append(rows.slice(start, len(texts)))
        start += len(texts)
    return parts, style.unknown_keys


def field_path(table: Table, field: str) -> list[str]:
    """Return the field names that a table property such as `data.tradeDate` refers to."""
    kind, names = pa.struct(table.schema), []
    for part in field.split("."):
        while pa.types.is_list(kind):
            kind = kind.value_type
        if not (name := pa.types.is_struct(kind) and NameMatcher(kind.names).exact(part)):
            raise InputError(
                f"{table.short_name}: its properties name {field.strip()}, which it does not have."
            )
        names.append(name)
        kind = kind.field(name).type
    return names


def _require_values(array: pa.Array, path: Sequence[str]) -> None:
    """Raise `BadValue` if a value at `path` is missing."""
    if path and pa.types.is_list(array.type):
        with convert.inside_lists(array.offsets.to_pylist()):
            _require_values(array.values, path)
    elif path:
        with convert.inside_field(path[0]):
            _require_values(pc.struct_field(array, path[0]), path[1:])
    else:
        missing = (convert.trim(array) if pa.types.is_string(array.type) else array).is_null()
        if (index := first_true(missing)) is not None:
            raise BadValue(index, "it is missing, and every row needs one.")


def _read_utf8(path: Path) -> bytes:
    return file_bytes.to_utf8(file_bytes.read_bytes(path), path.name, "utf-8", _ENCODING_ADVICE)


def _split_objects(path: Path) -> Sequence[json_arrow.Json]:
    """Return the JSON text of each top-level object in a file."""
    data = _read_utf8(path)
    texts: Sequence[json_arrow.Json] = []
    try:
        with suppress(msgspec.DecodeError):
            texts = _SPLITTER.decode_lines(data)
    except RecursionError as error:
        raise json_rows.too_deep_error(path.name) from error
    if not texts:
        # The standard parser can say where the error is, and also accepts NaN.
        text = data.decode()
        texts = [text[start:end].encode() for start, end, _ in json_rows.parse(text, path.name)]
    if not texts:
        raise InputError(f"{path.name} is empty.")
    for number, raw in enumerate(texts):
        if memoryview(raw)[0] != ord("{"):
            raise _error_in_file(BadValue(number, "expected a JSON object, or one on each line."), path)
    return texts


def _error_in_file(bad: BadValue, path: Path) -> InputError:
    # A landing folder does not store options with a file, so advising one would not help.
    bad.option = bad.option and "Write dates year first, and numbers as JSON numbers."
    return bad.to_error(
        path.name, json_rows.line_of(_read_utf8(path).decode(), path.name, bad.index, bad.path)
    )


def date_spans(rows: pa.Array, path: Sequence[str]) -> tuple[int, tuple[tuple[date, date], ...], bool]:
    """Return the number of values at `path`, each year's first and last date, and whether any is missing."""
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
            days = convert.to_type(days, pa.timestamp("us"), ValueStyle(infers=False)).cast(
                pa.date32(), safe=False
            )
        except BadValue:
            return len(rows), (), True
    years: dict[int, tuple[date, date]] = {}
    for day in sorted(days.drop_null().to_pylist()):
        years[day.year] = (years.get(day.year, (day,))[0], day)
    return len(rows), tuple(years.values()), undated or days.null_count > 0
