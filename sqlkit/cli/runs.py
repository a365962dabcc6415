"""Commands that start runs, and that confirm, undo or list them."""

from pathlib import Path

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say
from sqlkit.cli.progress import follow, print_report
from sqlkit.errors import RefusedError

_RUN_COLUMNS = ("id", "started", "user", "action", "name", "scope", "status", "added", "changed", "removed")
_MORE_RUN_COLUMNS = ("target", "connection", "seconds", "undo_until", "pinned", "undoes", "message")


@click.command()
@click.argument("table")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@click.option(
    "--partition",
    multiple=True,
    metavar="COL=VALUE",
    callback=options.read_pairs,
    help="The partition, for files with no column that says it.",
)
@click.option("--append", is_flag=True, help="Add the rows, and keep those that are there.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="Such as gb18030; by default UTF-8.")
@click.option("--no-header", is_flag=True, help="Read text by the table's own ROW FORMAT.")
@click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2019.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers like 1,234.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--header-line", type=int, metavar="N", help="The line that names the columns.")
@click.option("--skip-footer", type=int, metavar="N", help="The last N rows are no data; with 0, all are.")
@click.option("--null", multiple=True, metavar="TEXT", help="What means NULL in every column, such as NA.")
@click.option("--quotes/--no-quotes", default=None, help="Whether quotes enclose cells, or are just text.")
@click.option("--time-zone", metavar="NAME", help="Convert times with an offset, as to Asia/Shanghai.")
@options.dry_run
@options.allow_shrink
@options.output_format
@click.pass_obj
def load(
    place: Place,
    table: str,
    files: tuple[Path, ...],
    partition: dict[str, str],
    append: bool,
    encoding: str,
    no_header: bool,
    day_first: bool | None,
    decimal: str | None,
    sheet: str | None,
    header_line: int | None,
    skip_footer: int | None,
    null: tuple[str, ...],
    quotes: bool | None,
    time_zone: str | None,
    dry_run: bool,
    allow_shrink: bool,
    style: str,
) -> None:
    """Replace the partitions that the files have rows for."""
    from sqlkit.readers import ReadOptions

    workspace = place.open()
    reading = ReadOptions(
        encoding,
        not no_header,
        partition,
        day_first,
        decimal,
        sheet,
        header_line=header_line,
        null=null or None,
        quotes=quotes,
        skip_footer=skip_footer,
        time_zone=time_zone,
    )
    started = workspace.runner().start_load(
        table, files, reading, append=append, dry_run=dry_run, allow_shrink=allow_shrink
    )
    follow(workspace, started, style)


@click.command()
@options.partitions
@options.dry_run
@options.allow_shrink
@click.option(
    "--rebuild", is_flag=True, help="Make all of a zipper's versions anew, or extract everything again."
)
@click.option(
    "--only",
    multiple=True,
    metavar="STATE",
    callback=options.read_states,
    help="Keep to partitions that are missing, stale or failed, or whose dimension changed. Needs no range.",
)
@click.option("--downstream", is_flag=True, help="Also rebuild what depends on these partitions.")
@options.output_format
@click.pass_obj
def run(
    place: Place,
    task: str,
    value: str | None,
    first: str | None,
    last: str | None,
    dry_run: bool,
    allow_shrink: bool,
    rebuild: bool,
    only: list[str],
    downstream: bool,
    style: str,
) -> None:
    """Run a task for one partition, or for a range."""
    workspace = options.open_for_partitions(place, task, value, first, last, needs_one=not only)
    flags = {"dry_run": dry_run, "allow_shrink": allow_shrink, "rebuild": rebuild, "downstream": downstream}
    started = workspace.runner().start_run(task, value, first, last, only=only, **flags)
    follow(workspace, started, style)


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@options.output_format
@click.pass_obj
def confirm(place: Place, run_id: int, style: str) -> None:
    """Publish the very rows that a dry run showed."""
    workspace = place.open()
    follow(workspace, workspace.confirm(run_id, wait=False).id, style)


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@options.output_format
@click.pass_obj
def resume(place: Place, run_id: int, style: str) -> None:
    """Build what a failed or cancelled run left undone."""
    workspace = place.open()
    follow(workspace, workspace.resume(run_id, wait=False).id, style)


@click.command()
@click.argument("run_id", type=int, required=False, metavar="[RUN]")
@options.output_format
@click.pass_obj
def undo(place: Place, run_id: int | None, style: str) -> None:
    """Put back what a run replaced; by default the latest write. On a cluster, name the run."""
    workspace = place.open()
    follow(workspace, workspace.undo(run_id, wait=False).id, style)


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@click.pass_obj
def cancel(place: Place, run_id: int) -> None:
    """Stop a run, whichever process started it."""
    workspace = place.open()
    if not (found := workspace.ledger.get(run_id)).active:
        raise RefusedError(f"Run {run_id} is not running; it is {found.status}.")
    runner = workspace.runner()
    runner.cancel(run_id)
    say(f"Run {run_id}: {runner.wait(run_id).message}")


@click.command()
@click.option("--limit", type=click.IntRange(1, 10**9), help="List only this many.")
@options.output_format
@click.pass_obj
def runs(place: Place, limit: int | None, style: str) -> None:
    """List runs, loads and undos, the newest first. Times are in UTC."""
    names = _RUN_COLUMNS if style == "table" else (*_RUN_COLUMNS, *_MORE_RUN_COLUMNS)
    records = [
        {
            **{name: getattr(run, name) for name in names},
            "started": run.started.replace(microsecond=0),
            "undo_until": run.undo_until and run.undo_until.replace(microsecond=0),
            "seconds": round(run.seconds, 3),
        }
        for run in place.open().runs(limit)
    ]
    print_rows(as_rows(names, records), style)


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@click.option("--restore", is_flag=True, help="Print the SQL that puts back its old rows by hand.")
@options.output_format
@click.pass_obj
def show(place: Place, run_id: int, restore: bool, style: str) -> None:
    """Print a run's checks, and the outcome of each partition."""
    if restore:
        print(place.open().restore_sql(run_id), end="")
    else:
        print_report(place.open(), run_id, style, every_partition=True)


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@click.pass_obj
def pin(place: Place, run_id: int) -> None:
    """Keep a run's rows for good."""
    place.open().pin(run_id)
    say(f"The rows of run {run_id} are kept until: sqlkit unpin {run_id}")


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@click.pass_obj
def unpin(place: Place, run_id: int) -> None:
    """Let a run's rows expire again."""
    found = place.open().pin(run_id, False)
    say(
        f"The rows of run {run_id} "
        + (f"expire on {found.expires:%Y-%m-%d}." if found.keeps_rows else "have expired.")
    )


COMMANDS = (load, run, confirm, resume, undo, cancel, runs, show, pin, unpin)
