"""The commands that describe a table's rows."""

import click

COMMANDS: tuple[click.Command, ...] = ()
