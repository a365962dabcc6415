"""The commands that compare tables."""

import click

COMMANDS: tuple[click.Command, ...] = ()
