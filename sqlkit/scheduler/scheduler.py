"""Fire one connection's schedules.

A firing is first claimed, in the transaction that moves its schedule on, so it exists once whoever looks.
Whoever holds the connection's lock then starts its run, and keeps the lock until that has ended. So a
firing that is `running` while the lock is free was cut off, and is started again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project import Project
from sqlkit.project.locks import file_lock, scheduler_lock_name, try_lock
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import RunOptions, now
from sqlkit.runs.runner import Runner
from sqlkit.scheduler import webhook
from sqlkit.scheduler.renames import follow_renames, renames
from sqlkit.scheduler.store import Firing, open_store, span
from sqlkit.scheduler.timetable import due_firings, read_schedule, scheduled_task
from sqlkit.scheduler.upstream import held_back
from sqlkit.tasks import read_task
from sqlkit.tasks.lineage import Lineage

Clock = Callable[[], datetime]
MOST_CRASHES = 3
_POLL_SECONDS = 0.05


class Scheduler:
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
        """The firings that this process has started, and their runs."""

    def fire_due(self) -> list[Firing]:
        """Fire what is due, and wait for it, even if another process is the one that runs it."""
        try:
            waited = {firing.id for firing in self.claim()}
            with open_store(self._project()) as store:
                waited |= {firing.id for firing in store.open_firings()}
            while True:
                self.advance()
                with open_store(self._project()) as store:
                    found = list(map(store.get, sorted(waited)))
                if not self._started and not any(firing.open for firing in found):
                    return found
                time.sleep(_POLL_SECONDS)
        finally:
            self.stop()

    def claim(self) -> list[Firing]:
        """Record the firings that have come due."""
        project, moment = self._project(), self._clock().replace(second=0, microsecond=0)
        with open_store(project) as store:
            if all(through >= moment for through in store.active().values()):
                return []
        claimed: list[Firing] = []
        with open_store(project, writing=True) as store:
            follow_renames(project, store)
            for name, through in store.active().items():
                # A file that cannot be read keeps its place in time, and catches up once it is mended.
                with suppress(InputError):
                    claimed += _due(project, name, through, moment)
                    store.set_through(name, max(moment, through))
            for firing in sorted(claimed, key=lambda firing: firing.due.timestamp()):
                store.save(firing)
        for firing in claimed:
            if not firing.open:
                self._record(project, firing)
        return claimed

    def advance(self) -> None:
        """Note the runs that have ended, and start those whose turn it is. It waits for none."""
        project = self._project()
        with open_store(project) as store:
            if not store.open_firings() or not (self._lock.is_locked or try_lock(self._lock)):
                return
            renamed = renames(project, store)
        with open_store(project, writing=bool(renamed)) as store:
            if renamed:
                follow_renames(project, store)
            firings, active = store.open_firings(), store.active()
        try:
            for firing in firings:
                if firing.state == "running":
                    self._look_after(project, firing)
            for firing in firings:
                if firing.state == "waiting" and firing.task not in active:
                    firing.state, firing.message = "cancelled", "The schedule was paused before it began."
                    self._record(project, firing)
            for firing in _ready(project, [firing for firing in firings if firing.open]):
                self._start(project, firing)
        finally:
            if not self._started:
                self._lock.release(force=True)

    def stop(self) -> None:
        """Cancel this process's runs, and leave their firings to the next scheduler."""
        if not self._started:
            return
        try:
            # Not read anew: a half-saved sqlkit.toml must not cost these firings.
            project = self._last_read
            with open_store(project, writing=True) as store:
                firings = list(map(store.get, self._started))
                # Recorded first: after a crash, a cancelled run would pass for someone's wish.
                for firing in firings:
                    firing.state, firing.message = "waiting", "The scheduler stopped; the next one goes on."
                    store.save(firing)
            for run_id in self._started.values():
                self._ledger.request_cancel(run_id)
            for firing in firings:
                if self._runner(project).wait(self._started[firing.id]).state == "cancelled":
                    self._on_change(firing)
                else:
                    self._look_after(project, firing)
        finally:
            self._started.clear()
            self._lock.release(force=True)

    def _start(self, project: Project, firing: Firing) -> None:
        try:
            schedule, task = read_schedule(project, firing.task), read_task(project, firing.task)
            partitions = task.partitions(None, firing.first, firing.last)
            held = held_back(task, partitions, firing, self._ledger)
            firing.held = _why_held(held)
            if len(held) == len(partitions):
                raise RefusedError(firing.held)
            runner, downstream = self._runner(project), bool(schedule and schedule.downstream)
            if held:
                rest = [partition for partition in partitions if partition not in held]
                firing.run = runner.start_backfill(task.name, rest, RunOptions(downstream=downstream))
            else:
                firing.run = runner.start_run(
                    task.name, None, firing.first, firing.last, downstream=downstream
                )
            self._started[firing.id] = firing.run
            firing.state, firing.message = "running", ""
        except (Error, OSError) as error:
            firing.state, firing.message = "failed", str(error)
        self._record(project, firing)

    def _look_after(self, project: Project, firing: Firing) -> None:
        ours = firing.id in self._started
        if not ours:
            self._runner(project).recover()
        if (run := self._runner(project).wait(firing.run or 0, 0)).active:
            return
        if ours or run.ok or run.state == "cancelled":
            firing.state = "done" if run.ok else "cancelled" if run.state == "cancelled" else "failed"
            firing.message = f"{firing.held} {run.message}".strip()
            if firing.held and run.ok:
                firing.state = "failed"
        else:
            firing.crashes += 1
            firing.state = "waiting" if firing.crashes < MOST_CRASHES else "failed"
            firing.message = f"Its scheduler died during {firing.crashes} of {MOST_CRASHES} tries."
        self._record(project, firing)
        self._started.pop(firing.id, None)

    def _record(self, project: Project, firing: Firing) -> None:
        """The webhook comes first: after a crash, a failed run is told twice rather than never."""
        if firing.state in ("failed", "missed"):
            with suppress(InputError):
                if (schedule := read_schedule(project, firing.task)) and schedule.webhook_secret:
                    firing.webhook = webhook.call(project, schedule.webhook_secret, firing)
        with open_store(project, writing=True) as store:
            store.save(firing)
        self._on_change(firing)

    def _project(self) -> Project:
        self._last_read = Project(self._root, self._connection)
        return self._last_read

    def _runner(self, project: Project) -> Runner:
        return Runner(project, self._ledger, self._connection)


def _due(project: Project, name: str, through: datetime, moment: datetime) -> list[Firing]:
    schedule = read_schedule(project, name)
    if not schedule or next(schedule.times_after(through)) > moment:
        return []
    try:
        return due_firings(name, schedule, scheduled_task(project, name).period, through, moment)
    except InputError as error:
        *_, firing = due_firings(name, schedule, None, through, moment)
        firing.state, firing.message = "failed", str(error)
        return [firing]


def _why_held(held: dict[str, str]) -> str:
    if not held:
        return ""
    names, days = ", ".join(sorted(set(held.values()))), span(min(held), max(held))
    return (
        f"Not run{f' for {days}' if days else ''}: it reads what a failed firing has left incomplete "
        f"in {names}. Repair that, and run it with --downstream."
    )


def _ready(project: Project, firings: list[Firing]) -> list[Firing]:
    """Each task's oldest firing, unless it runs already, or one of a task that it depends on is open."""
    oldest = {firing.task: firing for firing in reversed(firings)}
    waiting = [firing for firing in reversed(oldest.values()) if firing.state == "waiting"]
    if not waiting or len(oldest) == 1:
        return waiting
    lineage = Lineage(project)
    # Tasks in a cycle would wait for each other for good.
    if lineage.cycle():
        return waiting
    later = {task.name for name in oldest for task in lineage.downstream([name]) if task.name != name}
    return [firing for firing in waiting if firing.task not in later]
