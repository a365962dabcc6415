"""`init` and `ui`."""

import os
import shlex
import sys
from pathlib import Path

import click

from sqlkit.cli.options import Place
from sqlkit.cli.output import say


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--empty", is_flag=True, help="Leave out the generated demo rows.")
@click.option("--blank", is_flag=True, help="Leave out the built-in tables and tasks too.")
def init(folder: Path, empty: bool, blank: bool) -> None:
    """Create a workspace, by default with the built-in tables and tasks and their demo rows."""
    from sqlkit.starter import create_workspace

    create_workspace(folder, empty, blank, on_step=lambda step: say(f"{step} ..."))
    say(f"The workspace is ready. Open it with: sqlkit -w {shlex.quote(str(folder))} ui")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8501, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Another needs sign-in, or --read-only.")
@click.option("--read-only", is_flag=True, help="Let nobody write, and fire no schedules.")
@click.pass_obj
def ui(place: Place, port: int, host: str, read_only: bool) -> None:
    """Serve the app."""
    from sqlkit.project.config_files import secret_files

    workspace = place.open()
    workspace.project().settings.sharing.require_safe(host, read_only)
    package = Path(__file__).parents[1]
    # A wheel carries the app inside the package; a checkout has it beside.
    home = package / "_app" if (package / "_app").is_dir() else package.parent
    environment = {"SQLKIT_WORKSPACE": str(workspace.root), "SQLKIT_CONNECTION": workspace.connection}
    environment |= {"SQLKIT_READ_ONLY": "yes"} if read_only else {}
    # Or the server would take the address that a proxy passes on for the proxy's own.
    environment["FORWARDED_ALLOW_IPS"] = ""
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(home / "app.py")]
    command += [f"--server.address={host}", f"--server.port={port}"]
    command += [f"--secrets.files={path}" for path in reversed(secret_files(workspace.root))]
    os.execve(sys.executable, command, {**os.environ, **environment})


COMMANDS = (init, ui)
