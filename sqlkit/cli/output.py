"""Results go to standard output, and messages to standard error."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

# A terminal would obey these instead of showing them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"{record.name}: {self.format(record)}")


_LOG_HANDLER = _MessageHandler()


def print_message(message: str) -> None:
    print("\n".join(map(_escape_controls, message.split("\n"))), file=sys.stderr)


def log_to_stderr() -> None:
    """Print sqlkit's own debug log. Other libraries' logs stay off, since they could hold secrets."""
    logger = logging.getLogger("sqlkit")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_LOG_HANDLER)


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
    lines = [[_escape_controls(name) for name in rows.column_names]]
    records = zip(*map(cell_texts, rows.columns), strict=True)
    lines += [["NULL" if text is None else _escape_controls(text) for text in record] for record in records]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        cells = (
            gap + text if right else text + gap for text, gap, right in zip(line, gaps, on_right, strict=True)
        )
        yield "  ".join(cells).rstrip()


def _escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)
