"""List, pause and unpause the schedules of one connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.records import now
from sqlkit.scheduler.renames import active_tasks, follow_renames
from sqlkit.scheduler.store import Firing, open_store, span
from sqlkit.scheduler.timetable import partitions, read_schedule, scheduled_task


@dataclass(frozen=True)
class UpcomingFiring:
    task: str
    cron: str
    timezone: str
    paused: bool
    next: datetime
    """In the schedule's own zone. For a paused one, when it would fire."""
    partition: str
    """What that firing will run; '' for a table with no partitions."""
    in_words: str
    rule: str
    downstream: bool
    webhook: bool


def upcoming(project: Project, at: datetime | None = None) -> list[UpcomingFiring]:
    """The schedules of the tasks whose files are right, the soonest first."""
    found = (each for each in _read(project, at).values() if isinstance(each, UpcomingFiring))
    return sorted(found, key=lambda each: each.next.timestamp())


def schedules(project: Project, at: datetime | None = None) -> list[dict[str, object]]:
    """A summary of each schedule, with its last firing; one whose files are wrong has an `error`."""
    facts = ("cron", "timezone", "rule", "downstream", "next", "partition")
    found = _read(project, at)
    with open_store(project) as store:
        active = active_tasks(project, store)
        newest = {name: store.newest(1, active.get(name, name)) for name in found}
    return [
        {
            "task": name,
            "paused": name not in active,
            **{fact: getattr(each, fact, None) for fact in facts},
            "last_status": newest[name][0].state if newest[name] else None,
            "last_run": newest[name][0].run if newest[name] else None,
            "error": str(each) if isinstance(each, InputError) else None,
        }
        for name, each in found.items()
    ]


def firings(project: Project, limit: int = 50) -> list[Firing]:
    """The newest first."""
    with open_store(project) as store:
        return store.newest(limit)


def set_paused(project: Project, tasks: Sequence[str], paused: bool, at: datetime | None = None) -> list[str]:
    """Pause or unpause `tasks`, or else every schedule. Gives their names."""
    project.require_operator()
    found = _read(project, at)
    names = [name.lower() for name in tasks] or list(found)
    with open_store(project, writing=True) as store:
        follow_renames(project, store)
        active = store.active()
        for name in names:
            if name not in project.task_folders() and name not in active:
                raise unknown_name("task", name, project.task_folders())
            if name not in found and name not in active:
                raise InputError(f"{name} has no [schedule] in its task.toml.")
            if paused:
                store.pause(name)
            elif name not in active:
                project.require_writable(
                    project.connection_name, scheduled_task(project, name).stored_target.name
                )
                store.set_through(name, at or now())
    return names


def _read(project: Project, at: datetime | None) -> dict[str, UpcomingFiring | InputError]:
    moment = at or now()
    with open_store(project) as store:
        through = store.active()
        active = {name: through[stored] for name, stored in active_tasks(project, store).items()}
    found: dict[str, UpcomingFiring | InputError] = {}
    for name in project.task_folders():
        try:
            if schedule := read_schedule(project, name):
                period = scheduled_task(project, name).period
                due = next(schedule.times_after(max(moment, active.get(name, moment))))
                found[name] = UpcomingFiring(
                    name,
                    schedule.cron,
                    schedule.timezone,
                    name not in active,
                    schedule.local(due),
                    span(*partitions(schedule, period, due)),
                    schedule.in_words,
                    schedule.rule if period else "",
                    schedule.downstream,
                    schedule.webhook_secret is not None,
                )
        except InputError as error:
            found[name] = error
    return found
