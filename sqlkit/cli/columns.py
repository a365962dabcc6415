"""Commands about one column: where it comes from."""

import click

from sqlkit.cli import options
from sqlkit.cli.options import GlobalOptions
from sqlkit.cli.output import as_rows, print_rows
from sqlkit.output.terminal import print_message


@click.command()
@click.argument("column", metavar="TABLE.COLUMN")
@click.option("--downstream", is_flag=True, help="List the columns that it feeds, instead of its sources.")
@options.output_format
@click.pass_obj
def lineage(common: GlobalOptions, column: str, downstream: bool, style: str) -> None:
    """List the columns that a column comes from. It reads only the workspace's files."""
    graph = common.open().column_lineage()
    records = [found.to_dict() for found in graph.reach(column, downstream)]
    print_rows(as_rows(("table", "column", "task", "use"), records), style)
    if not records:
        print_message(f"No task or view {'reads it' if downstream else 'computes it from another column'}.")
    for note in graph.notes:
        print_message(note)


COMMANDS = (lineage,)
