"""`status` and `resume`."""

from collections import Counter

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say
from sqlkit.cli.progress import follow

_COLUMNS = ("partition", "state", "reason", "rows")


@click.command()
@click.argument("task")
@click.option("--from", "first", metavar="A", help="The first partition of a range.")
@click.option("--to", "last", metavar="B", help="The last one, which is included.")
@options.output_format
@click.pass_obj
def status(place: Place, task: str, first: str | None, last: str | None, style: str) -> None:
    """List a task's partitions as done, missing, stale, waiting, failed or running."""
    if (first is None) != (last is None):
        raise click.UsageError("Give both --from and --to, or neither.")
    found = place.open().status(task, start=first, end=last)
    names = ("partition", "state", "rows", "reason") if style == "table" else (*_COLUMNS, "dimension_changed")
    print_rows(as_rows(names, found), style)
    tally = Counter(each["state"] for each in found)
    if style == "table":
        say(", ".join(f"{count:,} {state}" for state, count in tally.most_common()) or "No partitions yet.")


@click.command()
@click.argument("run_id", type=int, metavar="RUN")
@options.output_format
@click.pass_obj
def resume(place: Place, run_id: int, style: str) -> None:
    """Build what a failed or cancelled run left undone."""
    workspace = place.open()
    follow(workspace, workspace.resume(run_id, wait=False).id, style)


COMMANDS = (status, resume)
