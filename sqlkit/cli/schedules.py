"""Commands that run the scheduler, that list and pause schedules, and that test alerts."""

from __future__ import annotations

import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import GlobalOptions
from sqlkit.cli.output import as_rows, print_rows
from sqlkit.output.terminal import print_message

if TYPE_CHECKING:
    from sqlkit.scheduler import Firing

_SCHEDULE_COLUMNS = ("task", "paused", "cron", "timezone", "rule", "downstream", "next", "partition")
_FIRING_COLUMNS = (
    "connection",
    "task",
    "due",
    "partition",
    "times",
    "status",
    "run",
    "message",
    "webhook",
    "late",
)


@click.command()
@click.option("--once", is_flag=True, help="Fire what is due, wait for it, and exit; with 1 if any failed.")
@options.output_format
@click.pass_obj
def scheduler(common: GlobalOptions, once: bool, style: str) -> None:
    """Fire the schedules until stopped: those of every connection, unless -c names one."""
    from sqlkit.scheduler import Scheduler, SchedulerService, scheduled_connections

    root = common.open().root
    names = scheduled_connections(root, common.connection)
    if not names:
        print_message("Every schedule is paused. `sqlkit unpause TASK` starts one.")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if once:
            schedulers = {
                name: Scheduler(root, name, on_change=partial(_print_firing, name)) for name in names
            }
            fired = [
                _firing_row(name, firing) for name, each in schedulers.items() for firing in each.fire_due()
            ]
            print_rows(as_rows(_FIRING_COLUMNS, fired), style)
            raise SystemExit(0 if all(row["status"] == "done" for row in fired) else 1)
        service = SchedulerService(root, common.connection, on_change=_print_firing)
        service.start()
        with suppress(KeyboardInterrupt):
            print_message("The scheduler is running. Ctrl-C stops it.")
            service.wait()
        service.stop()
    finally:
        signal.signal(signal.SIGTERM, before)


@click.command()
@click.option("--firings", "past", is_flag=True, help="List the last 50 firings instead.")
@options.output_format
@click.pass_obj
def schedules(common: GlobalOptions, past: bool, style: str) -> None:
    """List the schedules. Exits with 1 if the files of one are wrong."""
    workspace = common.open()
    if past:
        rows = [_firing_row(workspace.connection, firing) for firing in workspace.firings()]
        print_rows(as_rows(_FIRING_COLUMNS, rows), style)
        return
    # Without its offset, a time is on the clock of the row's zone.
    listed = workspace.schedules()
    rows = [{**row, "next": row["next"] and f"{row['next']:%Y-%m-%d %H:%M:%S}"} for row in listed]
    has_errors = any(row["error"] for row in rows)
    errors = ["error"] if has_errors or style != "table" else []
    print_rows(as_rows((*_SCHEDULE_COLUMNS, "last_status", "last_run", *errors), rows), style)
    raise SystemExit(1 if has_errors else 0)


@click.command("test-alert")
@click.argument("task")
@options.output_format
@click.pass_obj
def test_alert(common: GlobalOptions, task: str, style: str) -> None:
    """Send a test alert to each destination of a schedule. Exits with 1 unless all took it."""
    results = common.open().test_alert(task)
    print_rows(as_rows(("service", "delivered", "result"), results), style)
    raise SystemExit(0 if all(row["delivered"] for row in results) else 1)


def _tasks_or_all(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--all", "every", is_flag=True, help="Every schedule.")(command)
    return click.argument("tasks", nargs=-1, metavar="[TASK]...")(click.pass_obj(command))


@click.command()
@_tasks_or_all
def pause(common: GlobalOptions, tasks: tuple[str, ...], every: bool) -> None:
    """Stop schedules from firing on this connection. A run that has begun goes on."""
    _set_paused(common, tasks, every, paused=True)


@click.command()
@_tasks_or_all
def unpause(common: GlobalOptions, tasks: tuple[str, ...], every: bool) -> None:
    """Let schedules fire on this connection from now on. The paused time is not caught up."""
    _set_paused(common, tasks, every, paused=False)
    print_message("Schedules fire while the app or `sqlkit scheduler` runs.")


def _set_paused(common: GlobalOptions, tasks: tuple[str, ...], every: bool, paused: bool) -> None:
    if bool(tasks) == every:
        raise click.UsageError("Give either TASK, or --all.")
    workspace = common.open()
    for name in workspace.pause(*tasks, paused=paused):
        print_message(f"{name} is {'paused' if paused else 'active'} on {workspace.connection}.")


def _firing_row(connection: str, firing: Firing) -> dict[str, Any]:
    formatted = {"connection": connection, "due": f"{firing.due:%Y-%m-%d %H:%M:%S}", "status": firing.state}
    return {name: formatted.get(name) or getattr(firing, name) for name in _FIRING_COLUMNS}


def _print_firing(connection: str, firing: Firing) -> None:
    subject = f"{firing.task} {firing.partition}".strip()
    run = f", run {firing.run}" if firing.run else ""
    called = f" Webhook: {firing.webhook}." if firing.webhook else ""
    late = f" Late: {firing.late}" if firing.late else ""
    outcome = f"{firing.state}{run}. {firing.message}{called}{late}".strip()
    print_message(f"{firing.due:%Y-%m-%d %H:%M %z}, {subject} on {connection}: {outcome}")


COMMANDS = (scheduler, schedules, pause, unpause, test_alert)
