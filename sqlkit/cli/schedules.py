"""Commands that run the scheduler, and that list and pause schedules."""

from __future__ import annotations

import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import Place
from sqlkit.cli.output import as_rows, print_rows, say

if TYPE_CHECKING:
    from sqlkit.scheduler import Firing

_SCHEDULE = ("task", "paused", "cron", "timezone", "rule", "downstream", "next", "partition")
_FIRING = ("connection", "task", "due", "partition", "times", "status", "run", "message", "webhook")


@click.command()
@click.option("--once", is_flag=True, help="Fire what is due, wait for it, and exit; with 1 if any failed.")
@options.output_format
@click.pass_obj
def scheduler(place: Place, once: bool, style: str) -> None:
    """Fire the schedules until stopped: those of every connection, unless -c names one."""
    from sqlkit.scheduler import Scheduler, SchedulerService, scheduled_connections

    root = place.open().root
    names = scheduled_connections(root, place.connection)
    if not names:
        say("Every schedule is paused. `sqlkit unpause TASK` starts one.")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if once:
            schedulers = {name: Scheduler(root, name, on_change=partial(_tell, name)) for name in names}
            fired = [_row(name, firing) for name, each in schedulers.items() for firing in each.fire_due()]
            print_rows(as_rows(_FIRING, fired), style)
            raise SystemExit(0 if all(row["status"] == "done" for row in fired) else 1)
        service = SchedulerService(root, place.connection, on_change=_tell)
        service.start()
        with suppress(KeyboardInterrupt):
            say("The scheduler is running. Ctrl-C stops it.")
            service.wait()
        service.stop()
    finally:
        signal.signal(signal.SIGTERM, before)


@click.command()
@click.option("--firings", "past", is_flag=True, help="List the last 50 firings instead.")
@options.output_format
@click.pass_obj
def schedules(place: Place, past: bool, style: str) -> None:
    """List the schedules. Exits with 1 if the files of one are wrong."""
    from sqlkit.scheduler import firings
    from sqlkit.scheduler import schedules as list_schedules

    project = place.open().project()
    if past:
        rows = [_row(project.connection_name, firing) for firing in firings(project)]
        print_rows(as_rows(_FIRING, rows), style)
        return
    # Without its offset, a time is on the clock of the row's zone.
    found = list_schedules(project)
    rows = [{**row, "next": row["next"] and f"{row['next']:%Y-%m-%d %H:%M:%S}"} for row in found]
    wrong = any(row["error"] for row in rows)
    errors = ["error"] if wrong or style != "table" else []
    print_rows(as_rows((*_SCHEDULE, "last_status", "last_run", *errors), rows), style)
    raise SystemExit(1 if wrong else 0)


def _tasks_or_all(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--all", "every", is_flag=True, help="Every task that has a schedule.")(command)
    return click.argument("tasks", nargs=-1, metavar="[TASK]...")(click.pass_obj(command))


@click.command()
@_tasks_or_all
def pause(place: Place, tasks: tuple[str, ...], every: bool) -> None:
    """Stop schedules from firing on this connection. A run that has begun goes on."""
    _switch(place, tasks, every, paused=True)


@click.command()
@_tasks_or_all
def unpause(place: Place, tasks: tuple[str, ...], every: bool) -> None:
    """Let schedules fire on this connection from now on. The paused time is not caught up."""
    _switch(place, tasks, every, paused=False)
    say("Schedules fire while the app or `sqlkit scheduler` runs.")


def _switch(place: Place, tasks: tuple[str, ...], every: bool, paused: bool) -> None:
    from sqlkit.scheduler import set_paused

    if bool(tasks) == every:
        raise click.UsageError("Give either TASK, or --all.")
    workspace = place.open()
    for name in set_paused(workspace.project(), tasks, paused):
        say(f"{name} is {'paused' if paused else 'active'} on {workspace.connection}.")


def _row(connection: str, firing: Firing) -> dict[str, Any]:
    more = {"connection": connection, "due": f"{firing.due:%Y-%m-%d %H:%M:%S}", "status": firing.state}
    return {name: more.get(name) or getattr(firing, name) for name in _FIRING}


def _tell(connection: str, firing: Firing) -> None:
    subject = f"{firing.task} {firing.partition}".strip()
    run = f", run {firing.run}" if firing.run else ""
    called = f" Webhook: {firing.webhook}." if firing.webhook else ""
    outcome = f"{firing.state}{run}. {firing.message}{called}".strip()
    say(f"{firing.due:%Y-%m-%d %H:%M %z}, {subject} on {connection}: {outcome}")


COMMANDS = (scheduler, schedules, pause, unpause)
