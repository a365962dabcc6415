"""The commands that judge a table, and sign it off."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say

_SHOWN = ("id", "state", "start", "end", "user", "time", "rows", "fingerprint", "waivers", "note", "changed")


def _table_range(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--to", "end", metavar="B", help="The last one, which is included.")(command)
    command = click.option("--from", "start", metavar="A", help="The first partition of a range.")(command)
    return click.argument("table")(click.argument("value", required=False)(command))


@click.command()
@_table_range
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write an HTML report.")
@options.output_format
@click.pass_obj
def check(
    place: Place,
    table: str,
    value: str | None,
    start: str | None,
    end: str | None,
    report: Path | None,
    style: str,
) -> None:
    """Check a table, or a task's target, as it stands. Exits 1 if a blocking check fails."""
    results = place.open().check(table, value, start=start, end=end, report=report)
    details = () if style == "table" else ("count", "columns", "partitions")
    print_rows(as_rows(["status", "check", "message", *details], results), style)
    statuses = [each["status"] for each in results]
    blocking, warnings, passed = map(statuses.count, ("blocking", "warning", "passed"))
    say(f"Blocking: {blocking}. Warnings: {warnings}. Passed: {passed}.")
    if "blocking" in statuses:
        sys.exit(1)


@click.command()
@_table_range
@click.option(
    "--waive",
    multiple=True,
    metavar="CHECK=REASON",
    callback=options.read_pairs,
    help="Sign although this check fails.",
)
@click.option("--note", default="", help="Words to keep with the sign-off.")
@click.pass_obj
def sign(
    place: Place,
    table: str,
    value: str | None,
    start: str | None,
    end: str | None,
    waive: dict[str, str],
    note: str,
) -> None:
    """Check a range, or else all rows, and close it to runs, loads and undo."""
    from sqlkit.runs.signoff import format_range

    signed = place.open().sign(table, value, start=start, end=end, waive=waive, note=note)
    what = f"{table} {format_range(signed['start'], signed['end'])}".strip()
    say(f"Signed off {what}: {signed['rows']:,} rows, with the fingerprint {signed['fingerprint']}.")


@click.command()
@_table_range
@click.option("--reason", required=True, help="Why; it is kept with the sign-off.")
@click.pass_obj
def reopen(
    place: Place, table: str, value: str | None, start: str | None, end: str | None, reason: str
) -> None:
    """Open a signed range, or else the whole table, to writes again."""
    ids = place.open().reopen(table, value, start=start, end=end, reason=reason)
    say(f"Reopened. It was held by sign-off {', '.join(map(str, ids))}.")


@click.command()
@click.argument("table")
@options.output_format
@click.pass_obj
def signoffs(place: Place, table: str, style: str) -> None:
    """List a table's sign-offs, and say where its rows have changed since."""
    found = place.open().signoffs(table)
    for each in found:
        each["waivers"] = [f"{name}: {reason}" for name, reason in each["waivers"].items()]
        each["time"] = each["time"].isoformat(timespec="seconds")
    print_rows(as_rows(_SHOWN, found), style)


COMMANDS = (check, sign, reopen, signoffs)
