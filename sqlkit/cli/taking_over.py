"""The commands for tables that another job built."""

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import print_rows
from sqlkit.cli.progress import follow


@click.command()
@options.partitions
@options.output_format
@click.pass_obj
def shadow(
    place: Place, task: str, value: str | None, first: str | None, last: str | None, style: str
) -> None:
    """Build a partition or a range beside production, and compare the two."""
    workspace = options.open_for_partitions(place, task, value, first, last)
    follow(workspace, workspace.runner().start_shadow(task, value, first, last), style)


@click.command()
@click.argument("task")
@click.option("--through", metavar="VALUE", help="The last partition that the other job has built.")
@options.dry_run
@options.output_format
@click.pass_obj
def adopt(place: Place, task: str, through: str | None, dry_run: bool, style: str) -> None:
    """Record what is already built. No row of the target changes."""
    from sqlkit.tasks import read_task

    workspace = place.open()
    if through is None and (period := read_task(workspace.project(), task).period):
        raise click.UsageError(f"Say through which {period.unit} it is built: --through VALUE.")
    follow(workspace, workspace.runner().start_adopt(task, through, dry_run=dry_run), style)


@click.command()
@click.argument("task")
@click.option(
    "--key", "values", multiple=True, metavar="VALUE", help="Only this key; once per column of a longer one."
)
@click.option("--list", "only_list", is_flag=True, help="List the damaged keys. It needs no right to write.")
@options.dry_run
@options.allow_shrink
@options.output_format
@click.pass_obj
def repair(
    place: Place,
    task: str,
    values: tuple[str, ...],
    only_list: bool,
    dry_run: bool,
    allow_shrink: bool,
    style: str,
) -> None:
    """Mend a zipper's doubled rows, empty versions, overlaps and extra open rows."""
    workspace = place.open()
    (zipper := workspace.task(task)).require_repairable()
    width = len(zipper.key)
    keys = [values[start : start + width] for start in range(0, len(values), width)]
    if only_list:
        print_rows(workspace.damage(task, keys), style)
        return
    follow(
        workspace,
        workspace.runner().start_repair(task, keys, dry_run=dry_run, allow_shrink=allow_shrink),
        style,
    )


COMMANDS = (shadow, adopt, repair)
