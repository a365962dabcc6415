"""`new` and `validate`."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say


def _variables(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Unlike parameters, Hive's variables keep their letter case."""
    options.read_pairs(context, option, given)
    return {name.strip(): value for name, _, value in (text.partition("=") for text in given)}


class _KindChoice(click.Choice[str]):
    """The kinds of task. They are imported on first use, so that `sqlkit --help` does not wait for them."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        from sqlkit.tasks import kinds_by_name

        return tuple(kinds_by_name())


@click.command()
@click.argument("name")
@click.option(
    "--kind",
    type=_KindChoice(),
    default="partition",
    show_default=True,
)
@click.option(
    "--from-script",
    "script",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Make it from an INSERT OVERWRITE script.",
)
@click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_variables,
    help="Fix one of the script's variables.",
)
@click.option("--partition-format", metavar="PATTERN", help="Such as yyyyMMdd, where nothing else says it.")
@click.pass_obj
def new(
    place: Place,
    name: str,
    kind: str,
    script: Path | None,
    variables: dict[str, str],
    partition_format: str | None,
) -> None:
    """Make a task: an example of its kind, or an existing script's job. No file is overwritten."""
    from sqlkit.authoring import import_script, new_task

    if script and kind != "partition":
        raise click.UsageError("A script becomes a task of kind partition.")
    if not script and (variables or partition_format):
        raise click.UsageError("--var and --partition-format go with --from-script.")
    project = place.open().project()
    made = (
        import_script(project, name, script, variables, partition_format)
        if script
        else new_task(project, name, kind)
    )
    print(*made.files, sep="\n")
    for note in made.notes:
        say(note)
    setup = "" if project.embedded else " `sqlkit setup` creates missing tables."
    say(f"The task {made.task} is ready.{setup} After an edit, `sqlkit validate` checks it.")


@click.command()
@options.output_format
@click.pass_obj
def validate(place: Place, style: str) -> None:
    """Check every file of the workspace, without an engine. Exits with 1 on a fault."""
    from sqlkit import authoring

    faults = authoring.validate(place.workspace.expanduser().resolve(), place.connection)
    if faults or style != "table":
        print_rows(as_rows(("file", "line", "message"), list(map(asdict, faults))), style)
    say(f"Faults: {len(faults):,}." if faults else "The workspace has no fault.")
    raise SystemExit(1 if faults else 0)


COMMANDS = (new, validate)
