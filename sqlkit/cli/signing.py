"""The commands that check a table and sign it off."""

import click

COMMANDS: tuple[click.Command, ...] = ()
