"""The commands that describe a table's rows."""

from typing import Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say

_WIDEST = 24
_SHOWN_VALUES = 3


@click.command()
@click.argument("table")
@click.option("--from", "first", metavar="A", help="The first partition to look at.")
@click.option("--to", "last", metavar="B", help="The last one, which is included.")
@options.output_format
@click.pass_obj
def profile(place: Place, table: str, first: str | None, last: str | None, style: str) -> None:
    """Describe each column of a table, or of a task's target."""
    from sqlkit.output.exports import as_text
    from sqlkit.output.text import pluralize

    found = place.open().profile(table, start=first, end=last)
    for column in found:
        column.update({end: as_text(column[end]) for end in ("min", "max") if column[end] is not None})
    records = list(map(_for_people, found)) if style == "table" else found
    print_rows(as_rows(list(records[0]), records), style)
    if style == "table":
        rough = any(column["distinct_is"] not in ("exact", None) for column in found)
        say(f"{pluralize(found[0]['rows'], 'row')}.{' ≈ is an estimate, and ≥ a count in a sample.' * rough}")


def _for_people(column: dict[str, Any]) -> dict[str, str]:
    from sqlkit.output.text import format_distinct_count, format_percent, shorten, sparkline

    shares = {name: column[f"{name}_share"] for name in ("null", "empty", "zero")}
    top = (f"{shorten(each['value'], _WIDEST)!r} {each['rows']:,}" for each in column["top"][:_SHOWN_VALUES])
    sample = "in a sample: " if column["top"] and column["top_sample"] < 1 else ""
    return {
        "column": column["column"],
        "type": shorten(column["type"], _WIDEST),
        **{name: format_percent(share) if share else "" for name, share in shares.items()},
        "distinct": format_distinct_count(column["distinct"], column["distinct_is"]),
        **{end: shorten(column[end] or "", _WIDEST) for end in ("min", "max")},
        "flags": ", ".join(column["flags"]),
        "values": sparkline(column["histogram"]) or sample + ", ".join(top),
    }


COMMANDS = (profile,)
