"""`doctor` and `setup`."""

from typing import Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows


@click.command()
@options.output_format
@click.pass_obj
def doctor(place: Place, style: str) -> None:
    """Try the connection, and say what is wrong. Exits with 1 on a problem."""
    _report(place.open().doctor(), style)


@click.command()
@options.output_format
@click.pass_obj
def setup(place: Place, style: str) -> None:
    """Create the workspace's missing tables. It never alters or drops one."""
    _report(place.open().setup(), style)


def _report(remarks: list[dict[str, Any]], style: str) -> None:
    proposed = () if style == "table" else ("file", "proposal")
    print_rows(as_rows(("status", "subject", "message", *proposed), remarks), style)
    for remark in remarks if style == "table" else ():
        if remark["proposal"]:
            print(f"\n# For {remark['file']}. If it has this heading already, put these lines under it.")
            print(remark["proposal"], end="")
    raise SystemExit(1 if any(remark["status"] == "problem" for remark in remarks) else 0)


COMMANDS = (doctor, setup)
