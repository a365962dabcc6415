"""The embedded engine holds any value, but a text file does not. What Hive would garble is refused."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.project.redaction import redacting_only
from sqlkit.readers.cells import shown
from sqlkit.readers.values import separator
from sqlkit.sql import build
from sqlkit.sql.tables import Table, TextFormat


def require_storable(engine: Engine, table: Table, rows: str) -> None:
    if table.stored_as != "textfile" or table.serde:
        return
    if any(int(table.setting(f"skip.{end}.line.count", "0")) for end in ("header", "footer")):
        raise RefusedError(f"{table.short_name} skips lines of each file, so Hive would lose inserted rows.")
    names = [column.name for column in table.file_columns if "string" in str(column.type)]
    found = engine.query(build.select(build.columns(names), rows)) if names else {}
    text = table.text_format
    for name in names:
        for chunk in found[name].chunks:
            for values, marks in _texts(chunk, text, chr(text.separators[0]), 0):
                breaking = "\n\r" + ("" if text.escape else marks)
                pattern = "[" + "".join(f"\\x{{{ord(mark):x}}}" for mark in breaking) + "]"
                pattern += "" if text.escape else f"|^{re.escape(text.null)}$"
                if bad := values.filter(pc.match_substring_regex(values, pattern)).to_pylist()[:1]:
                    with redacting_only(name):
                        value = shown(bad[0])
                    raise RefusedError(
                        f"{value} in {name} has a line break or a delimiter, or is the mark for "
                        "NULL, so Hive's text file would give it back changed. "
                        f"Store {table.short_name} as ORC."
                    )


def _texts(values: pa.Array, text: TextFormat, marks: str, depth: int) -> Iterator[tuple[pa.Array, str]]:
    """The strings within values, each with the delimiters that could end it."""
    if pa.types.is_string(values.type):
        yield values, marks
    elif pa.types.is_nested(values.type):
        marks += separator(text, depth)[:1]
        if pa.types.is_map(values.type):
            yield from _texts(values.keys, text, marks + separator(text, depth + 1)[:1], depth + 2)
            yield from _texts(values.items, text, marks, depth + 2)
        else:
            for inner in values.flatten() if pa.types.is_struct(values.type) else [values.flatten()]:
                yield from _texts(inner, text, marks, depth + 1)
