"""The commands that compare tables."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say

if TYPE_CHECKING:
    from sqlkit.qa.diffs.result import TableDiff

_COLUMN_FACTS = ("name", "before", "after", "changed", "largest")
_CELL_FACTS = ("row", "effect", "key", "column", "before", "after")


@click.command()
@click.argument("table", required=False)
@click.argument("other", required=False)
@click.option(
    "--partition", "partitions", multiple=True, metavar="VALUE", help="Only this one; twice, to compare two."
)
@click.option("--from", "first", metavar="A", help="The first partition of a range, on both sides.")
@click.option("--to", "last", metavar="B", help="The last one, which is included.")
@click.option("--other-connection", metavar="NAME", help="The connection of the second side.")
@click.option(
    "--run", type=click.IntRange(1, 10**17), metavar="ID", help="Compare before and after this run."
)
@click.option(
    "--key", multiple=True, metavar="A,B", help="Pair rows by these columns; by default, the task's key."
)
@click.option("--ignore", multiple=True, metavar="A,B", help="Leave these columns out.")
@click.option("--tolerance", default="0", metavar="X", help="How far numbers may differ: 0.01, or 0.5%.")
@click.option(
    "--limit", type=int, default=20, show_default=True, help="List this many rows. All are counted."
)
@options.output_format
@click.pass_obj
def diff(
    place: Place,
    table: str | None,
    other: str | None,
    partitions: tuple[str, ...],
    first: str | None,
    last: str | None,
    key: tuple[str, ...],
    style: str,
    **more: Any,
) -> None:
    """Compare two tables, two partitions, or before and after a run. Exits with 1 if they differ."""
    from sqlkit.browse.exports import plain

    if len(partitions) > 2:
        raise click.UsageError("Give --partition once or twice. For more, use --from and --to.")
    if table is None and more["run"] is None:
        raise click.UsageError("Say what to compare: TABLE, or --run ID.")
    chosen = dict(zip(("partition", "other_partition"), partitions, strict=False))
    found = place.open().diff(table, other, start=first, end=last, key=key or None, **chosen, **more)
    if style == "json":
        print(json.dumps(plain({"same": found.same, **asdict(found)}), ensure_ascii=False))
    elif style == "csv":
        print_rows(as_rows(_CELL_FACTS, list(_cells(found))), style)
    else:
        _print_tables(found)
    by = f", by {', '.join(found.key)}" if found.key else ""
    say("\n".join([f"From {found.before} to {found.after}{by}.", *found.notes, found.verdict]))
    if 0 < len(found.rows) < found.added + found.removed + found.changed:
        say(f"The first {len(found.rows):,} are listed; --limit lists more.")
    raise SystemExit(0 if found.same else 1)


def _print_tables(found: TableDiff) -> None:
    columns = [asdict(c) for c in found.columns if c.changed != 0 or c.largest or c.before != c.after]
    if columns:
        print_rows(as_rows(_COLUMN_FACTS, columns).rename_columns({"name": "column"}), "table")
    if columns and found.rows:
        print()
    if found.rows:
        cells = list(_cells(found, brief=True))
        print_rows(as_rows([name for name in _CELL_FACTS if name != "key" or found.key], cells), "table")


def _cells(found: TableDiff, brief: bool = False) -> Iterator[dict[str, object]]:
    """A line for each cell that differs. In brief, a row that comes or goes is just its key."""
    from sqlkit.browse.exports import as_text

    def text(values: dict[str, Any] | None, name: str) -> str | None:
        if values is None:
            return "" if brief else None
        return None if values[name] is None else as_text(values[name])

    for number, row in enumerate(found.rows, 1):
        values = row.after or row.before or {}
        key = ", ".join(f"{name}={as_text(values[name])}" for name in found.key if values[name] is not None)
        line = {"row": number, "effect": row.effect, "key": key or ("NULL" if found.key else "")}
        if brief and not row.changed:
            whole = "" if found.key else as_text(list(values.values()))
            yield {**line, "column": "", "before": whole * (not row.after), "after": whole * (not row.before)}
            continue
        for name in row.changed or values:
            yield {**line, "column": name, "before": text(row.before, name), "after": text(row.after, name)}


COMMANDS = (diff,)
