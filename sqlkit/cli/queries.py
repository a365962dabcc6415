"""Commands that run SQL."""

from typing import BinaryIO

import click

from sqlkit.cli import options
from sqlkit.cli.options import GlobalOptions
from sqlkit.cli.output import print_rows
from sqlkit.errors import InputError
from sqlkit.output.terminal import print_message


@click.command()
@click.argument("name")
@options.parameters
@options.output_format
@click.pass_obj
def query(common: GlobalOptions, name: str, values: dict[str, str], style: str) -> None:
    """Print the rows of a saved query."""
    print_rows(common.open().query(name, values), style)


@click.command()
@click.argument("text", required=False)
@click.option("-f", "--file", type=click.File("rb"), help="Read the SQL from a file, or from - for stdin.")
@options.parameters
@click.option("--write", is_flag=True, help="Let the script create, write and drop tables.")
@click.option("--allow-shrink", is_flag=True, help="On a cluster, let it empty or halve a partition.")
@options.output_format
@click.pass_obj
def sql(
    common: GlobalOptions,
    text: str | None,
    file: BinaryIO | None,
    values: dict[str, str],
    write: bool,
    allow_shrink: bool,
    style: str,
) -> None:
    """Run a HiveQL script, and print the rows of its queries. It only reads, unless --write."""
    from sqlkit.interpreter import read_script

    if (text is None) == (file is None):
        raise click.UsageError("Give the SQL either as TEXT or with -f FILE.")
    if file:
        try:
            text = file.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{file.name} is not UTF-8 text; save it as UTF-8.") from None
    script = read_script(text or "", "The SQL" if file is None or file.name == "<stdin>" else file.name)
    session = common.open().script_session(
        write=write, allow_shrink=allow_shrink, any_file=True, any_function=True
    )
    printed = False
    for result in session.run(script, values):
        if result.rows is not None:
            if printed and style != "json":
                print()
            print_rows(result.rows, style)
            printed = True
        elif result.kind != "setting":
            undo = f" To undo it: sqlkit undo {result.run}" if result.run else ""
            print_message(f"Line {result.line}: {result.message}{undo}")
        for note in result.notes:
            print_message(note)


COMMANDS = (query, sql)
