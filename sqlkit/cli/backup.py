"""`backup` and `restore`."""

import shlex
import signal
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import click

from sqlkit.cli.options import Place
from sqlkit.cli.output import say

_SHOWN_NAMES = 10


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.pass_obj
def backup(place: Place, file: Path) -> None:
    """Copy the workspace into a new ZIP file, even while it is in use. Secrets stay out."""
    from sqlkit.admin.backup import back_up

    root = place.open().root
    # So that it takes its scratch files along.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    left_out = back_up(root, file, _waiting())
    say(f"Backed up {root} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if left_out:
        more = f" and {len(left_out) - _SHOWN_NAMES:,} more" * (len(left_out) > _SHOWN_NAMES)
        say(f"Left out, as links or as no part of a workspace: {', '.join(left_out[:_SHOWN_NAMES])}{more}.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.pass_obj
def restore(place: Place, file: Path) -> None:
    """Put a backup in the workspace's place, or into a new folder. What it replaces is kept."""
    from sqlkit.admin.restore import restore as restore_backup

    root = place.workspace.expanduser().resolve()
    replaced = restore_backup(file, root, _waiting())
    say(f"Restored {root} from {file}.")
    if replaced:
        command = shlex.join(["sqlkit", "-w", str(root), "restore", str(replaced)])
        say(f"What it replaced is kept until you delete it. To go back: {command}")


def _waiting() -> Callable[[], None]:
    return cache(partial(say, "Waiting for the work in hand ..."))


COMMANDS = (backup, restore)
