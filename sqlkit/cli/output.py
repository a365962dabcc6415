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


def table_lines(rows: pa.Table) -> Iterator[str]:
    import pyarrow as pa
    from rich.cells import cell_len

    from sqlkit.output.cells import cell_texts

    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    on_right = [any(test(kind) for test in numeric) for kind in rows.schema.types]
    lines = [[escape_controls(name) for name in rows.column_names]]
    records = zip(*map(cell_texts, rows.columns), strict=True)
    lines += [["NULL" if text is None else escape_controls(text) for text in record] for record in records]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        cells = (
            gap + text if right else text + gap for text, gap, right in zip(line, gaps, on_right, strict=True)
        )
        yield "  ".join(cells).rstrip()
