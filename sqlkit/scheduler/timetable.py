"""From a task's schedule to firings and their partitions."""

from datetime import date, datetime, timedelta
from itertools import takewhile

from sqlkit.project import Project
from sqlkit.scheduler.store import Firing
from sqlkit.sql.periods import Period
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.schedule import Schedule, require_fitting_rule

CATCH_UP = timedelta(days=90)


def read_schedule(project: Project, name: str) -> Schedule | None:
    """From the task's file alone, so that a task whose SQL is broken still fires, fails and says so."""
    if not (folder := project.task_folders().get(name)):
        return None
    file = project.task_file(folder)
    return file.convert(Schedule, file.data["schedule"]) if "schedule" in file.data else None


def scheduled_task(project: Project, name: str) -> Task:
    task = read_task(project, name)
    require_fitting_rule(task.spec.schedule, task.period, task.file)
    return task


def partitions(schedule: Schedule, period: Period | None, due: datetime) -> tuple[str | None, str | None]:
    first, last = schedule.days(due)
    return (period.format(first), period.format(last)) if period else (None, None)


def due_firings(
    name: str, schedule: Schedule, period: Period | None, after: datetime, now: datetime
) -> list[Firing]:
    """The firings later than `after`, up to `now`. Those whose partitions touch or overlap become one."""
    earliest = max(after, now - CATCH_UP)
    found: list[Firing] = []
    reach = date.min
    for due in takewhile(lambda time: time <= now, schedule.times_after(earliest)):
        first, last = schedule.days(due)
        if found and (not period or period.start(first) <= reach + timedelta(days=1)):
            found[-1].due, found[-1].times = schedule.local(due), found[-1].times + 1
        else:
            found.append(Firing(name, schedule.local(due), period.format(first) if period else None))
        if period and last > reach:
            reach = period.end(last)
        found[-1].last = period.format(last) if period else None
    if (lost := next(schedule.times_after(after), now)) <= earliest and (period or not found):
        since, _ = partitions(schedule, period, lost)
        cause = f"Firings more than {CATCH_UP.days} days old are not caught up."
        advice = f"Backfill from {since}." if period else "Run it by hand."
        found.insert(0, Firing(name, schedule.local(lost), state="missed", message=f"{cause} {advice}"))
    return found
