"""Commands that profile, check, compare and sign off tables."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import GlobalOptions
from sqlkit.cli.output import as_rows, print_rows
from sqlkit.output.terminal import print_message

if TYPE_CHECKING:
    from sqlkit.diff.result import TableDiff

_MAX_WIDTH = 24
_SHOWN_VALUES = 3
_DIFF_COLUMNS = ("name", "before", "after", "changed", "largest")
_MARK_COLUMNS = ("id", "check", "columns", "value", "start", "end", "yearly", "reason", "user", "time")
_SIGNOFF_COLUMNS = (
    "id",
    "state",
    "start",
    "end",
    "user",
    "time",
    "rows",
    "fingerprint",
    "waivers",
    "note",
    "changed",
)


def _table_range(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--to", "end", metavar="B", help="The last one, which is included.")(command)
    command = click.option("--from", "start", metavar="A", help="The first partition of a range.")(command)
    return click.argument("table")(click.argument("value", required=False)(command))


@click.command()
@click.argument("table")
@click.option("--from", "first", metavar="A", help="The first partition to profile.")
@click.option("--to", "last", metavar="B", help="The last one, which is included.")
@options.output_format
@click.pass_obj
def profile(common: GlobalOptions, table: str, first: str | None, last: str | None, style: str) -> None:
    """Describe each column of a table, or of a task's target."""
    from sqlkit.output.exports import as_text
    from sqlkit.output.text import pluralize

    result = common.open().profile(table, start=first, end=last)
    for column in result:
        column.update({end: as_text(column[end]) for end in ("min", "max") if column[end] is not None})
    records = list(map(_format_profile, result)) if style == "table" else result
    print_rows(as_rows(list(records[0]), records), style)
    if style == "table":
        estimated = any(column["distinct_is"] not in ("exact", None) for column in result)
        legend = " ≈ is an estimate, and ≥ a count in a sample." if estimated else ""
        print_message(f"{pluralize(result[0]['rows'], 'row')}.{legend}")


def _format_profile(column: dict[str, Any]) -> dict[str, str]:
    from sqlkit.output.text import format_distinct_count, format_percent, shorten, sparkline

    shares = {name: column[f"{name}_share"] for name in ("null", "empty", "zero")}
    top = (
        f"{shorten(each['value'], _MAX_WIDTH)!r} {each['rows']:,}" for each in column["top"][:_SHOWN_VALUES]
    )
    sample = "in a sample: " if column["top"] and column["top_sample"] < 1 else ""
    return {
        "column": column["column"],
        "type": shorten(column["type"], _MAX_WIDTH),
        **{name: format_percent(share) if share else "" for name, share in shares.items()},
        "distinct": format_distinct_count(column["distinct"], column["distinct_is"]),
        **{end: shorten(column[end] or "", _MAX_WIDTH) for end in ("min", "max")},
        "role": column["role"] or "",
        "flags": ", ".join(column["flags"]),
        "values": sparkline(column["histogram"]) or sample + ", ".join(top),
    }


@click.command()
@_table_range
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write an HTML report.")
@options.output_format
@click.pass_obj
def check(
    common: GlobalOptions,
    table: str,
    value: str | None,
    start: str | None,
    end: str | None,
    report: Path | None,
    style: str,
) -> None:
    """Check a table, or a task's target, as it is stored. Exits with 1 if a blocking check fails."""
    results = common.open().check(table, value, start=start, end=end, report=report)
    details = () if style == "table" else ("count", "columns", "partitions")
    print_rows(as_rows(["status", "check", "message", *details], results), style)
    statuses = [each["status"] for each in results]
    blocking, warnings, passed = map(statuses.count, ("blocking", "warning", "passed"))
    is_partial = any(each["check"] == "not_examined" for each in results)
    caveat = " Not everything could be examined; see the notes." * is_partial
    print_message(f"Blocking: {blocking}. Warnings: {warnings}. Passed: {passed}.{caveat}")
    if "blocking" in statuses:
        sys.exit(1)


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
    common: GlobalOptions,
    table: str | None,
    other: str | None,
    partitions: tuple[str, ...],
    first: str | None,
    last: str | None,
    key: tuple[str, ...],
    style: str,
    **settings: Any,
) -> None:
    """Compare two tables, two partitions, or before and after a run. Exits with 1 if they differ."""
    from sqlkit.diff.display import cells_table, format_rows
    from sqlkit.output.exports import json_value

    if len(partitions) > 2:
        raise click.UsageError("Give --partition once or twice. For more, use --from and --to.")
    if table is None and settings["run"] is None:
        raise click.UsageError("Say what to compare: TABLE, or --run ID.")
    settings |= dict(zip(("partition", "other_partition"), partitions, strict=False))
    result = common.open().diff(table, other, start=first, end=last, key=key or None, **settings)
    if style == "json":
        fields = {name: value for name, value in asdict(result).items() if name != "schemas"}
        print(json.dumps(json_value({"same": result.same, **fields}), ensure_ascii=False))
    elif style == "csv":
        print_rows(cells_table(format_rows(result, result.rows)), style)
    else:
        _print_diff(result)
    by = f", by {', '.join(result.key)}" if result.key else ""
    print_message("\n".join([f"From {result.before} to {result.after}{by}.", *result.notes, result.verdict]))
    if 0 < len(result.rows) < result.added + result.removed + result.changed:
        print_message(f"The first {len(result.rows):,} are listed; --limit lists more.")
    raise SystemExit(0 if result.same else 1)


def _print_diff(result: TableDiff) -> None:
    from sqlkit.diff.display import format_rows, summary_table

    if columns := [asdict(column) for column in result.columns if column.notable]:
        print_rows(as_rows(_DIFF_COLUMNS, columns).rename_columns({"name": "column"}), "table")
    if columns and result.rows:
        print()
    if result.rows:
        print_rows(summary_table(format_rows(result, result.rows)), "table")


@click.command()
@_table_range
@click.option(
    "--waive",
    multiple=True,
    metavar="CHECK=REASON",
    callback=options.parse_pairs,
    help="Sign although this check fails.",
)
@click.option("--note", default="", help="A note to keep with the sign-off.")
@click.pass_obj
def sign(
    common: GlobalOptions,
    table: str,
    value: str | None,
    start: str | None,
    end: str | None,
    waive: dict[str, str],
    note: str,
) -> None:
    """Check a range, or else all rows, and close it to runs, loads and undo."""
    from sqlkit.runs.signoff import format_range

    signed = common.open().sign(table, value, start=start, end=end, waive=waive, note=note)
    what = f"{table} {format_range(signed['start'], signed['end'])}".strip()
    print_message(
        f"Signed off {what}: {signed['rows']:,} rows, with the fingerprint {signed['fingerprint']}."
    )


@click.command()
@_table_range
@click.option("--reason", required=True, help="Why; it is kept with the sign-off.")
@click.pass_obj
def reopen(
    common: GlobalOptions, table: str, value: str | None, start: str | None, end: str | None, reason: str
) -> None:
    """Open a signed range, or else the whole table, to writes again."""
    ids = common.open().reopen(table, value, start=start, end=end, reason=reason)
    print_message(f"Reopened. It was closed by sign-off {', '.join(map(str, ids))}.")


@click.command()
@click.argument("table")
@options.output_format
@click.pass_obj
def signoffs(common: GlobalOptions, table: str, style: str) -> None:
    """List a table's sign-offs, and say where its rows have changed since."""
    result = common.open().signoffs(table)
    for each in result:
        each["waivers"] = [f"{name}: {reason}" for name, reason in each["waivers"].items()]
        each["time"] = each["time"].isoformat(timespec="seconds")
    print_rows(as_rows(_SIGNOFF_COLUMNS, result), style)


@click.command()
@click.argument("table")
@click.argument("column")
@click.argument("role", type=click.Choice(["key", "code", "measure", "time", "text", "auto"]))
@click.pass_obj
def role(common: GlobalOptions, table: str, column: str, role: str) -> None:
    """Tell QA what a column is for. With auto, QA decides again."""
    common.open().set_role(table, column, None if role == "auto" else role)
    print_message(f"The role of {column} is now {'up to QA' if role == 'auto' else role}.")


@click.command()
@_table_range
@click.option("--check", required=True, metavar="NAME", help="The finding, as `sqlkit check` names it.")
@click.option("--column", metavar="NAME", help="Only the findings about this column.")
@click.option("--reason", required=True, help="Why; it is shown with the finding.")
@click.option("--yearly", is_flag=True, help="Expect it on the same dates of every year.")
@options.output_format
@click.pass_obj
def expect(
    common: GlobalOptions, table: str, value: str | None, check: str, style: str, **settings: Any
) -> None:
    """Mark a table's findings as expected, so that they are notes and no longer warnings."""
    _print_marks(common.open().expect(table, check, value, **settings), style)


@click.command()
@click.argument("table")
@click.option("--remove", type=int, metavar="ID", help="Remove this mark first.")
@options.output_format
@click.pass_obj
def expected(common: GlobalOptions, table: str, remove: int | None, style: str) -> None:
    """List the findings that are expected in a table."""
    workspace = common.open()
    if remove is not None:
        workspace.unexpect(table, remove)
    _print_marks(workspace.expectations(table), style)


def _print_marks(marks: list[dict[str, Any]], style: str) -> None:
    records = [{**mark, "time": mark["time"].isoformat(timespec="seconds")} for mark in marks]
    print_rows(as_rows(_MARK_COLUMNS, records), style)


COMMANDS = (profile, role, check, expect, expected, diff, sign, reopen, signoffs)
