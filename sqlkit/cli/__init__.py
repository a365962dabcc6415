"""The command line. Each command imports the core late, so that `--help` is instant."""

import io
import sys
from pathlib import Path

import click

from sqlkit.cli import quality, queries, runs, schedules, tasks, workspace
from sqlkit.cli.options import Place
from sqlkit.errors import Error


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-w",
    "--workspace",
    "folder",
    type=click.Path(path_type=Path),
    default=".",
    envvar="SQLKIT_WORKSPACE",
    help="The workspace folder; by default $SQLKIT_WORKSPACE, or else the current one.",
)
@click.option("-c", "--connection", envvar="SQLKIT_CONNECTION", help="A connection of sqlkit.toml.")
@click.version_option(package_name="sqlkit")
@click.pass_context
def sqlkit(context: click.Context, folder: Path, connection: str | None) -> None:
    """Browse and backfill a Hive-style warehouse, with preview, checks and undo."""
    context.obj = Place(folder, connection)


for _module in (workspace, tasks, runs, queries, quality, schedules):
    for _command in _module.COMMANDS:
        sqlkit.add_command(_command)


def main(arguments: list[str] | None = None) -> None:
    # Scripts get UTF-8 whatever the locale of cron is.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sqlkit(arguments, prog_name="sqlkit")
    except (Error, OSError) as error:
        from sqlkit.cli.output import say

        say(f"Error: {error}")
        sys.exit(1)
