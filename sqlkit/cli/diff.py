"""The commands that compare tables."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say

if TYPE_CHECKING:
    from sqlkit.diff.result import TableDiff

_COLUMN_FACTS = ("name", "before", "after", "changed", "largest")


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
    from sqlkit.diff.display import cells_table, format_rows
    from sqlkit.output.exports import json_value

    if len(partitions) > 2:
        raise click.UsageError("Give --partition once or twice. For more, use --from and --to.")
    if table is None and more["run"] is None:
        raise click.UsageError("Say what to compare: TABLE, or --run ID.")
    more |= dict(zip(("partition", "other_partition"), partitions, strict=False))
    found = place.open().diff(table, other, start=first, end=last, key=key or None, **more)
    if style == "json":
        facts = {name: value for name, value in asdict(found).items() if name != "schemas"}
        print(json.dumps(json_value({"same": found.same, **facts}), ensure_ascii=False))
    elif style == "csv":
        print_rows(cells_table(format_rows(found, found.rows)), style)
    else:
        _print_tables(found)
    by = f", by {', '.join(found.key)}" if found.key else ""
    say("\n".join([f"From {found.before} to {found.after}{by}.", *found.notes, found.verdict]))
    if 0 < len(found.rows) < found.added + found.removed + found.changed:
        say(f"The first {len(found.rows):,} are listed; --limit lists more.")
    raise SystemExit(0 if found.same else 1)


def _print_tables(found: TableDiff) -> None:
    from sqlkit.diff.display import format_rows, summary_table

    if columns := [asdict(column) for column in found.columns if column.notable]:
        print_rows(as_rows(_COLUMN_FACTS, columns).rename_columns({"name": "column"}), "table")
    if columns and found.rows:
        print()
    if found.rows:
        print_rows(summary_table(format_rows(found, found.rows)), "table")


COMMANDS = (diff,)
