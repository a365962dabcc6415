"""Fire the schedules of one connection.

A firing is recorded in the same transaction that moves its schedule forward, so it exists exactly once,
however many schedulers run. The process that holds the connection's lock starts its run, and keeps the lock
until the run ends. So a firing that is `running` while the lock is free has crashed, and is started again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project import Project
from sqlkit.project.locks import file_lock, scheduler_lock_name, try_lock
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import ALL_TASKS, RunOptions, now
from sqlkit.runs.runner import Runner
from sqlkit.runs.signoff import format_range
from sqlkit.scheduler import alerts
from sqlkit.scheduler.lateness import why_late
from sqlkit.scheduler.store import Firing, find_renames, follow_renames, open_store
from sqlkit.scheduler.timetable import due_firings, is_for_all_tasks, read_schedule, scheduled_period
from sqlkit.scheduler.upstream import failed_days, held_back
from sqlkit.tasks import read_task
from sqlkit.tasks.lineage import Lineage

Clock = Callable[[], datetime]
_MAX_CRASHES = 3
_POLL_SECONDS = 0.05


class Scheduler:
    """Turns due schedules into runs. `SchedulerService` calls `enqueue_due` and `advance` every second,
    and `sqlkit scheduler --once` calls `fire_due`.
    """

    def __init__(
        self,
        root: Path,
        connection: str,
        clock: Clock = now,
        on_change: Callable[[Firing], None] = lambda firing: None,
    ) -> None:
        self._root, self._connection, self._clock, self._on_change = root, connection, clock, on_change
        folder = self._project().state_folder
        self._ledger, self._lock = Ledger(folder), file_lock(folder, scheduler_lock_name(connection))
        self._started: dict[int, int] = {}
        """The run id of each firing that this process has started, by firing id."""

    def fire_due(self) -> list[Firing]:
        """Fire the schedules that are due, and wait for their runs, even those of another process."""
        try:
            awaited_ids = {firing.id for firing in self.enqueue_due()}
            with open_store(self._project()) as store:
                awaited_ids |= {firing.id for firing in store.open_firings()}
            while True:
                self.advance()
                with open_store(self._project()) as store:
                    awaited = list(map(store.get, sorted(awaited_ids)))
                if not self._started and not any(firing.open for firing in awaited):
                    return awaited
                time.sleep(_POLL_SECONDS)
        finally:
            self.stop()

    def enqueue_due(self) -> list[Firing]:
        project, moment = self._project(), self._clock().replace(second=0, microsecond=0)
        with open_store(project) as store:
            if all(through >= moment for through in store.active().values()):
                return []
        due: list[Firing] = []
        with open_store(project, writing=True) as store:
            follow_renames(project, store)
            for name, through in store.active().items():
                # A schedule whose file cannot be read is not moved forward, and catches up once it is fixed.
                with suppress(InputError):
                    due += _due_for_task(project, name, through, moment)
                    store.set_through(name, max(moment, through))
            for firing in sorted(due, key=lambda firing: firing.due.timestamp()):
                store.save(firing)
        for firing in due:
            if not firing.open:
                self._record(project, firing)
        return due

    def advance(self) -> None:
        """Record the runs that have ended, start those that are ready, and report what is late."""
        project, moment = self._project(), self._clock()
        with open_store(project) as store:
            has_work = store.open_firings() or store.past_deadline(moment)
            if not has_work or not (self._lock.is_locked or try_lock(self._lock)):
                return
            renamed = find_renames(project, store)
        with open_store(project, writing=bool(renamed)) as store:
            if renamed:
                follow_renames(project, store)
            firings, active = store.open_firings(), store.active()
        try:
            for firing in firings:
                if firing.state == "running":
                    self._check_run(project, firing)
            for firing in firings:
                if firing.state == "waiting" and firing.task not in active:
                    firing.state, firing.message = "cancelled", "The schedule was paused before it began."
                    self._record(project, firing)
            for firing in _ready_to_start(project, [firing for firing in firings if firing.open]):
                self._start(project, firing)
            with open_store(project) as store:
                overdue = store.past_deadline(moment)
            for firing in overdue:
                self._check_deadline(project, firing, paused=firing.task not in active)
        finally:
            if not self._started:
                self._lock.release(force=True)

    def stop(self) -> None:
        """Cancel this process's runs, and leave their firings to the next scheduler."""
        if not self._started:
            return
        try:
            # Do not read the project again: a half-saved sqlkit.toml must not lose these firings.
            project = self._last_project
            with open_store(project, writing=True) as store:
                firings = list(map(store.get, self._started))
                # Save before cancelling, or after a crash it would look as if a user had cancelled.
                for firing in firings:
                    firing.state, firing.message = "waiting", "The scheduler stopped; the next one continues."
                    store.save(firing)
            for run_id in self._started.values():
                self._ledger.request_cancel(run_id)
            for firing in firings:
                if self._runner(project).wait(self._started[firing.id]).state == "cancelled":
                    self._on_change(firing)
                else:
                    self._check_run(project, firing)
        finally:
            self._started.clear()
            self._lock.release(force=True)

    def _start(self, project: Project, firing: Firing) -> None:
        try:
            schedule = read_schedule(project, firing.task)
            start = self._start_all if is_for_all_tasks(project, firing.task) else self._start_task
            firing.run = start(project, firing, bool(schedule and schedule.downstream))
            self._started[firing.id] = firing.run
            firing.state, firing.message = "running", ""
        except (Error, OSError) as error:
            firing.state, firing.message = "failed", str(error)
        self._record(project, firing)

    def _start_task(self, project: Project, firing: Firing, downstream: bool) -> int:
        task, runner = read_task(project, firing.task), self._runner(project)
        partitions = task.partitions(None, firing.first, firing.last)
        held = held_back(task, partitions, firing, self._ledger)
        firing.held = _held_message(held)
        if len(held) == len(partitions):
            raise RefusedError(firing.held)
        if held:
            runnable = [partition for partition in partitions if partition not in held]
            return runner.start_backfill(task.name, runnable, RunOptions(downstream=downstream))
        return runner.start_run(task.name, None, firing.first, firing.last, downstream=downstream)

    def _start_all(self, project: Project, firing: Firing, downstream: bool) -> int:
        # The backfill's own plan holds partitions back, since only it knows which ones it reaches.
        options = RunOptions(
            all_tasks=True, downstream=downstream, failed_before=failed_days(project, firing)
        )
        return self._runner(project).start_tasks(options, None, firing.first, firing.last)

    def _check_run(self, project: Project, firing: Firing) -> None:
        """Record the result of a firing's run if it has ended, or queue the firing again after a crash."""
        started_here = firing.id in self._started
        if not started_here:
            self._runner(project).recover()
        if (run := self._runner(project).wait(firing.run or 0, 0)).active:
            return
        if started_here or run.ok or run.state == "cancelled":
            firing.state = "done" if run.ok else "cancelled" if run.state == "cancelled" else "failed"
            firing.message = f"{firing.held} {run.message}".strip()
            if firing.held and run.ok:
                firing.state = "failed"
        else:
            firing.crashes += 1
            firing.state = "waiting" if firing.crashes < _MAX_CRASHES else "failed"
            firing.message = f"Its scheduler died during {firing.crashes} of {_MAX_CRASHES} tries."
        self._record(project, firing)
        self._started.pop(firing.id, None)

    def _check_deadline(self, project: Project, firing: Firing, paused: bool) -> None:
        firing.deadline = None
        if not paused and (reason := why_late(project, self._ledger, firing)):
            sent = _alert(project, firing, "late", reason)
            firing.late = f"{reason} Alert: {sent}." if sent else reason
        with open_store(project, writing=True) as store:
            store.save(firing)
        if firing.late:
            self._on_change(firing)

    def _record(self, project: Project, firing: Firing) -> None:
        """Save a firing. An alert is sent first, so a crash may repeat one but never loses it."""
        if firing.state in ("failed", "missed"):
            firing.webhook = _alert(project, firing, firing.state, firing.message)
        with open_store(project, writing=True) as store:
            store.save(firing)
        self._on_change(firing)

    def _project(self) -> Project:
        self._last_project = Project(self._root, self._connection)
        return self._last_project

    def _runner(self, project: Project) -> Runner:
        return Runner(project, self._ledger, self._connection)


def _alert(project: Project, firing: Firing, status: str, message: str) -> str:
    """Send an alert to the schedule's destinations, if it has any, and describe the result."""
    with suppress(InputError):
        if schedule := read_schedule(project, firing.task):
            alert = alerts.Alert(
                firing.task,
                project.connection_name,
                firing.partition,
                firing.due,
                status,
                firing.run,
                message,
            )
            return alerts.summarize(alerts.send(project, schedule, alert))
    return ""


def _due_for_task(project: Project, name: str, through: datetime, moment: datetime) -> list[Firing]:
    schedule = read_schedule(project, name)
    if not schedule or next(schedule.times_after(through)) > moment:
        return []
    try:
        return due_firings(name, schedule, scheduled_period(project, name), through, moment)
    except InputError as error:
        *_, firing = due_firings(name, schedule, None, through, moment)
        firing.state, firing.message, firing.deadline = "failed", str(error), None
        return [firing]


def _held_message(held: dict[str, str]) -> str:
    if not held:
        return ""
    names, days = ", ".join(sorted(set(held.values()))), format_range(min(held), max(held))
    return (
        f"Not run{f' for {days}' if days else ''}: it reads what a failed firing has left incomplete "
        f"in {names}. Repair that, and run it with --downstream."
    )


def _ready_to_start(project: Project, firings: list[Firing]) -> list[Firing]:
    """Return each task's oldest firing, unless it is running or an upstream task has an open firing.

    A firing of all tasks runs alone: after the firings before it, and before the later ones.
    """
    firings = list(takewhile(lambda firing: firing.task != ALL_TASKS, firings)) or firings[:1]
    oldest = {firing.task: firing for firing in reversed(firings)}
    waiting = [firing for firing in reversed(oldest.values()) if firing.state == "waiting"]
    if not waiting or len(oldest) == 1:
        return waiting
    lineage = Lineage(project)
    # Tasks in a cycle would wait for each other forever.
    if lineage.cycle():
        return waiting
    later = {task.name for name in oldest for task in lineage.downstream([name]) if task.name != name}
    return [firing for firing in waiting if firing.task not in later]
