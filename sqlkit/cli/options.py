"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sqlkit.api import Workspace


@dataclass(frozen=True)
class GlobalOptions:
    """The options that come before the command's name. Click passes them to each command."""

    workspace: Path
    connection: str | None

    def open(self) -> Workspace:
        from sqlkit.api import Workspace

        return Workspace(self.workspace, self.connection)


def parse_pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"write '{text}' as {option.metavar}.")
        if pairs.setdefault(name.strip().lower(), value) != value:
            raise click.BadParameter(f"{name} is given two different values.")
    return pairs


def parse_states(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    kinds = click.Choice(["missing", "stale", "failed", "dimension"], case_sensitive=False)
    return [kinds.convert(word.strip(), option, context) for text in given for word in text.split(",")]


def dates(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--to", "last", metavar="B", help="The last one, which is included.")(command)
    command = click.option("--from", "first", metavar="A", help="The first partition of a range.")(command)
    return click.argument("value", required=False)(command)


def partitions(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("task")(dates(command))


def open_for_partitions(
    common: GlobalOptions,
    tasks: str | None,
    value: str | None,
    first: str | None,
    last: str | None,
    needs_one: bool = True,
) -> Workspace:
    """Check the VALUE, --from and --to of a command, and open the workspace. No `tasks` means all of them."""
    if (first is None) != (last is None) or (value is not None and first is not None):
        raise click.UsageError("Give either VALUE, or both --from and --to.")
    workspace = common.open()
    if needs_one and value is None and first is None:
        for name in workspace.project().task_folders if tasks is None else workspace.task_names(tasks):
            if period := workspace.task(name).period:
                raise click.UsageError(f"Say which {period.unit} to run: VALUE, or --from and --to.")
    return workspace


output_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help="How to print the result.",
)
parameters = click.option(
    "-p", "--param", "values", multiple=True, metavar="NAME=VALUE", callback=parse_pairs, help="A parameter."
)
dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
allow_shrink = click.option(
    "--allow-shrink", is_flag=True, help="Let a partition be emptied, or cut by more than half."
)
