"""Read, list and pause schedules, and work out when they fire and for which partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.runs.records import ALL_TASKS, RunOptions, now
from sqlkit.runs.signoff import format_range
from sqlkit.scheduler.store import Firing, active_tasks, follow_renames, open_store, store_path
from sqlkit.sql.periods import HOUR, ISO_DAY, ISO_HOUR, Period
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.schedule import Schedule, require_valid_partition_rule, workspace_schedule

CATCH_UP = timedelta(days=90)


def read_schedule(project: Project, name: str) -> Schedule | None:
    """Read only task.toml, so that a task with broken SQL still fires and reports its failure."""
    folder = project.task_folders.get(name)
    if name == ALL_TASKS and (schedule := workspace_schedule(project, project.connection_name)):
        if folder:
            raise InputError(f"'{name}' is the name of the [schedule] in sqlkit.toml. Rename that task.")
        return schedule
    if not folder:
        return None
    file = project.task_file(folder)
    return file.convert(Schedule, file.data["schedule"]) if "schedule" in file.data else None


def scheduled_task(project: Project, name: str) -> Task:
    task = read_task(project, name)
    require_valid_partition_rule(task.spec.schedule, task.period, task.file)
    return task


def is_for_all_tasks(project: Project, name: str) -> bool:
    return name == ALL_TASKS and name not in project.task_folders


def scheduled_period(project: Project, name: str) -> Period | None:
    """Return the format of the partitions that a schedule's firings name. For all tasks it is ISO's."""
    if not is_for_all_tasks(project, name):
        return scheduled_task(project, name).period
    schedule = read_schedule(project, name)
    return ISO_HOUR if schedule and schedule.names_hours else ISO_DAY


def partition_range(
    schedule: Schedule, period: Period | None, due: datetime
) -> tuple[str | None, str | None]:
    """Return the first and the last partition that a firing at `due` runs."""
    first, last = schedule.span(due, period)
    return (period.format(first), period.format(last)) if period else (None, None)


def due_firings(
    name: str, schedule: Schedule, period: Period | None, after: datetime, until: datetime
) -> list[Firing]:
    """Return the firings after `after`, up to `until`. Those whose partitions touch are merged."""
    earliest = max(after, until - CATCH_UP)
    merged: list[Firing] = []
    covered_through = datetime.min
    for due in takewhile(lambda time: time <= until, schedule.times_after(earliest)):
        first, last = schedule.span(due, period)
        if merged and (not period or period.start_time(first) <= covered_through + HOUR):
            merged[-1].due, merged[-1].times = schedule.local(due), merged[-1].times + 1
        else:
            merged.append(Firing(name, schedule.local(due), period.format(first) if period else None))
        if period:
            covered_through = max(covered_through, period.last_hour(last))
        merged[-1].last = period.format(last) if period else None
    if minutes := schedule.late_after_minutes:
        for firing in merged:
            firing.deadline = firing.due.astimezone(UTC) + timedelta(minutes=minutes)
    if (first_missed := next(schedule.times_after(after), until)) <= earliest and (period or not merged):
        since, _ = partition_range(schedule, period, first_missed)
        cause = f"Firings more than {CATCH_UP.days} days old are not caught up."
        advice = f"Backfill from {since}." if period else "Run it by hand."
        merged.insert(
            0, Firing(name, schedule.local(first_missed), state="missed", message=f"{cause} {advice}")
        )
    return merged


@dataclass(frozen=True)
class UpcomingFiring:
    """A schedule and its next firing, as the Schedules page shows them."""

    task: str
    cron: str
    timezone: str
    paused: bool
    next: datetime
    """When it fires, or would fire if it were not paused, in the schedule's time zone."""
    partition: str
    """The partitions that the firing will run; '' for a table with no partitions."""
    in_words: str
    rule: str
    downstream: bool
    webhook: bool
    late_after_minutes: int | None


def upcoming(project: Project, at: datetime | None = None) -> list[UpcomingFiring]:
    """Return the next firing of each valid schedule, the soonest first."""
    valid = (entry for entry in _next_firings(project, at).values() if isinstance(entry, UpcomingFiring))
    return sorted(valid, key=lambda entry: entry.next.timestamp())


def schedules(project: Project, at: datetime | None = None) -> list[dict[str, object]]:
    """Return a summary of each schedule and its last firing. An invalid one has an `error`."""
    fields = ("cron", "timezone", "rule", "downstream", "next", "partition")
    by_task = _next_firings(project, at)
    with open_store(project) as store:
        active = active_tasks(project, store)
        newest = {name: store.newest(1, active.get(name, name)) for name in by_task}
    return [
        {
            "task": name,
            "paused": name not in active,
            **{field: getattr(entry, field, None) for field in fields},
            "last_status": newest[name][0].state if newest[name] else None,
            "last_run": newest[name][0].run if newest[name] else None,
            "error": str(entry) if isinstance(entry, InputError) else None,
        }
        for name, entry in by_task.items()
    ]


def firings(project: Project, limit: int = 50) -> list[Firing]:
    """Return the latest firings, the newest first."""
    with open_store(project) as store:
        return store.newest(limit)


def set_paused(project: Project, tasks: Sequence[str], paused: bool, at: datetime | None = None) -> list[str]:
    """Pause or unpause `tasks`, or every schedule if none is given. Return their names."""
    project.require_operator()
    by_task = _next_firings(project, at)
    names = [name.lower() for name in tasks] or list(by_task)
    with open_store(project, writing=True) as store:
        follow_renames(project, store)
        active = store.active()
        for name in names:
            if is_for_all_tasks(project, name) and name not in (*by_task, *active):
                raise InputError("sqlkit.toml has no [schedule] for all tasks.")
            if name not in (*project.task_folders, *by_task, *active):
                raise unknown_name("task", name, {*project.task_folders, *by_task})
            if name not in by_task and name not in active:
                raise InputError(f"{name} has no [schedule] in its task.toml.")
            if paused:
                store.pause(name)
            elif name not in active:
                _require_runnable(project, name, by_task[name])
                store.set_through(name, at or now())
    return names


def record_task_names(project: Project) -> None:
    """Let each connection's schedules follow the tasks that were renamed since the last call."""
    for each in _on_each_connection(project):
        with open_store(each, writing=True) as store:
            follow_renames(each, store)


def pause_everywhere(project: Project, task: str) -> None:
    """Pause a removed task, so that another of its name does not start by itself."""
    for each in _on_each_connection(project):
        with open_store(each, writing=True) as store:
            store.pause(task)


def _on_each_connection(project: Project) -> list[Project]:
    names = project.connections if store_path(project.root).exists() else ()
    return [Project(project.root, name, project.visitor) for name in names]


def _require_runnable(project: Project, name: str, firing: UpcomingFiring | InputError) -> None:
    if not is_for_all_tasks(project, name):
        for table in scheduled_task(project, name).stored_targets:
            project.require_writable(project.connection_name, table.name)
        return
    if isinstance(firing, InputError):
        raise firing
    day = ISO_DAY.format(firing.next.date())
    scope = BackfillScope(project, name, RunOptions(all_tasks=True, first=day, last=day))
    scope.require_runnable({task.name: scope.requested(task) for task in scope.starts})


def _next_firings(project: Project, at: datetime | None) -> dict[str, UpcomingFiring | InputError]:
    moment = at or now()
    with open_store(project) as store:
        through = store.active()
        active = {name: through[stored] for name, stored in active_tasks(project, store).items()}
    by_task: dict[str, UpcomingFiring | InputError] = {}
    for name in dict.fromkeys([ALL_TASKS, *project.task_folders]):
        try:
            if schedule := read_schedule(project, name):
                period = scheduled_period(project, name)
                if is_for_all_tasks(project, name):
                    # This raises what would fail every firing, such as a cycle or a task's invalid file.
                    BackfillScope(project, name, RunOptions(all_tasks=True))
                due = next(schedule.times_after(max(moment, active.get(name, moment))))
                first, last = partition_range(schedule, period, due)
                by_task[name] = UpcomingFiring(
                    name,
                    schedule.cron,
                    schedule.timezone,
                    name not in active,
                    schedule.local(due),
                    format_range(first or "", last or ""),
                    schedule.description,
                    schedule.rule(period) if period else "",
                    schedule.downstream,
                    bool(schedule.webhook_secrets),
                    schedule.late_after_minutes,
                )
        except InputError as error:
            by_task[name] = error
    return by_task
