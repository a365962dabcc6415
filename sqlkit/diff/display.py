"""Format the rows of a diff as text, for the command line and the pages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sqlkit.diff.result import Effect, RowDiff, TableDiff
from sqlkit.output.cells import cell_texts

Texts = dict[str, str | None]
_SCHEMA = pa.schema(
    [("row", pa.int64()), *((name, pa.string()) for name in ("effect", "key", "column", "before", "after"))]
)


@dataclass(frozen=True)
class TextRow:
    """A `RowDiff` with its key and its values formatted as text."""

    effect: Effect
    key: str
    before: Texts | None
    after: Texts | None
    changed: list[str]

    @property
    def values(self) -> Texts:
        return self.after or self.before or {}


def format_rows(diff: TableDiff, rows: Sequence[RowDiff]) -> list[TextRow]:
    def format_side(values: list[dict[str, object] | None], schema: pa.Schema) -> list[Texts | None]:
        table = pa.Table.from_pylist([row or {} for row in values], schema)
        lines = zip(*map(cell_texts, table.columns), strict=True)
        return [
            dict(zip(schema.names, line, strict=True)) if row else None
            for row, line in zip(values, lines, strict=True)
        ]

    def key(values: Texts) -> str:
        filled = (f"{name}={display_text(values[name])}" for name in diff.key if values[name] is not None)
        return ", ".join(filled) or ("NULL" if diff.key else "")

    olds, news = (
        format_side([r.before for r in rows], diff.schemas[0]),
        format_side([r.after for r in rows], diff.schemas[1]),
    )
    return [
        TextRow(row.effect, key(new or old or {}), old, new, row.changed)
        for row, old, new in zip(rows, olds, news, strict=True)
    ]


def display_text(text: str | None) -> str:
    """Quote a text that could be taken for NULL, or whose spaces or control characters would not show."""
    if text is None:
        return "NULL"
    return repr(text) if text in ("", "NULL") or text != text.strip() or not text.isprintable() else text


def cells_table(rows: Sequence[TextRow]) -> pa.Table:
    """Return a line for each changed cell, and for each cell of an added or removed row."""
    lines = [
        (number, row.effect, row.key, name, (row.before or {}).get(name), (row.after or {}).get(name))
        for number, row in enumerate(rows, 1)
        for name in row.changed or row.values
    ]
    return _table(lines)


def summary_table(rows: Sequence[TextRow]) -> pa.Table:
    """Return a shorter table for people: an added or removed row is one line, and each key appears once."""

    def lines() -> Iterator[tuple[object, ...]]:
        for number, row in enumerate(rows, 1):
            if not (row.before and row.after):
                whole = row.key or ", ".join(map(display_text, row.values.values()))
                yield number, row.effect, whole, "", "", ""
                continue
            for index, name in enumerate(row.changed):
                start = ("", "") if index else (row.effect, row.key)
                yield number, *start, name, display_text(row.before[name]), display_text(row.after[name])

    return _table(lines())


def _table(lines: Iterable[tuple[object, ...]]) -> pa.Table:
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, line, strict=True)) for line in lines], _SCHEMA)
