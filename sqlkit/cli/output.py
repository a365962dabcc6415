"""Results go to standard output, and messages to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlkit.output.terminal import escape_controls

if TYPE_CHECKING:
    import pyarrow as pa


def print_rows(rows: pa.Table, style: str) -> None:
    from sqlkit.output.exports import csv_lines, json_lines

    lines = {"table": table_lines, "csv": csv_lines, "json": json_lines}[style](rows)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()


def as_rows(names: Sequence[str], records: Sequence[Mapping[str, Any]]) -> pa.Table:
    import pyarrow as pa

    return pa.table({name: [record.get(name) for record in records] for name in names})


def print_records(names: Sequence[str], records: Sequence[Mapping[str, Any]], style: str) -> None:
    """Print records whose values are text and whole numbers. Making Arrow arrays of them imports pandas."""
    if style != "table":
        print_rows(as_rows(names, records), style)
        return
    from sqlkit.output.exports import as_text

    columns = [[record.get(name) for record in records] for name in names]
    texts = [[None if value is None else as_text(value) for value in column] for column in columns]
    on_right = [any(type(value) is int for value in column) for column in columns]
    sys.stdout.writelines(f"{line}\n" for line in _aligned(names, texts, on_right))
    sys.stdout.flush()


def table_lines(rows: pa.Table) -> Iterator[str]:
    import pyarrow as pa

    from sqlkit.output.cells import cell_texts

    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    on_right = [any(test(kind) for test in numeric) for kind in rows.schema.types]
    return _aligned(rows.column_names, list(map(cell_texts, rows.columns)), on_right)


def _aligned(
    names: Sequence[str], columns: Sequence[Sequence[str | None]], on_right: Sequence[bool]
) -> Iterator[str]:
    from rich.cells import cell_len

    lines = [[escape_controls(name) for name in names]]
    records = zip(*columns, strict=True)
    lines += [["NULL" if text is None else escape_controls(text) for text in record] for record in records]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        cells = (
            gap + text if right else text + gap for text, gap, right in zip(line, gaps, on_right, strict=True)
        )
        yield "  ".join(cells).rstrip()
