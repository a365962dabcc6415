"""Hold back the partitions that would read what a failed upstream firing has left incomplete."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from msgspec.structs import replace

from sqlkit.engines import connect
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.runs.backfills.plan import BackfillPlan
from sqlkit.runs.backfills.scope import partitions_for_days
from sqlkit.runs.freshness.status import states_without_upstream
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import ALL_TASKS, Selection
from sqlkit.scheduler.store import Firing, open_store
from sqlkit.scheduler.timetable import CATCH_UP, is_for_all_tasks, read_schedule
from sqlkit.sql.periods import iso_range
from sqlkit.tasks import Task, targets_of_broken_task
from sqlkit.tasks.lineage import Lineage


def held_back(task: Task, partitions: Sequence[str], firing: Firing, ledger: Ledger) -> dict[str, str]:
    """Return the `partitions` to hold back, each with the name of the upstream task that is incomplete."""
    project = task.project
    with open_store(project) as store:
        failed = [other for other in store.failed(firing.due - CATCH_UP) if other.task != task.name]
    if not failed or (lineage := Lineage(project)).cycle():
        return {}
    failed = [
        each for other in failed for each in _by_task(other, lineage, project) if each.task != task.name
    ]
    # This task and its upstream tasks, each with all of its downstream tasks.
    paths = {name: lineage.downstream([name]) for name in lineage.tasks}
    paths = {name: path for name, path in paths.items() if any(each.name == task.name for each in path)}
    tables_read = {table for name in paths for table in lineage.tasks[name].source_names}
    for name in sorted({each.task for each in failed} & lineage.errors.keys()):
        if targets_of_broken_task(project, name) & tables_read:
            return dict.fromkeys(partitions, name)
    if not (failed := [each for each in failed if each.task in paths]):
        return {}
    engine, held = connect(project, project.connection_name), dict[str, str]()

    def affected(name: str, start: Sequence[str]) -> dict[str, list[str]]:
        tasks = [each for each in paths[name] if each.name in paths]
        selection = Selection(name, lineage.tasks[name].stored_target.name, list(start))
        return BackfillPlan(tasks, [selection], engine, ledger).remaining()

    with engine.session():
        for name in sorted({each.task for each in failed}):
            due = sorted(
                {p for each in failed if each.task == name for p in _covered(lineage.tasks[name], each)}
            )
            schedule = read_schedule(project, name)
            expected = affected(name, due) if schedule and schedule.downstream else {name: due}
            for other, to_build in expected.items():
                if other != task.name and to_build and not lineage.tasks[other].is_view:
                    states = states_without_upstream(
                        lineage.tasks[other], engine, ledger, to_build, count_rows=False
                    )
                    incomplete = [status.partition for status in states if status.state != "done"]
                    held = dict.fromkeys(affected(other, incomplete).get(task.name, ()), other) | held
    return {partition: held[partition] for partition in partitions if partition in held}


def failed_days(project: Project, firing: Firing) -> list[tuple[str, str, str]]:
    """Return the task, the first day and the last day of what the recent failed firings should have built."""
    with open_store(project) as store:
        failed = store.failed(firing.due - CATCH_UP)
    if not failed:
        return []
    lineage, spans = Lineage(project), []
    for each in failed:
        if is_for_all_tasks(project, each.task) and each.first and each.last:
            spans.append((ALL_TASKS, each.first, each.last))
        elif (task := lineage.tasks.get(each.task)) and task.period and (due := _covered(task, each)):
            days = iso_range(min(due), max(due), [task.period])
            downstream = task.spec.schedule and task.spec.schedule.downstream
            spans += [(t.name, *days) for t in (lineage.downstream([task.name]) if downstream else [task])]
    return sorted(set(spans))


def _by_task(firing: Firing, lineage: Lineage, project: Project) -> list[Firing]:
    """Return a firing of all tasks as one firing of each, and any other firing as it is."""
    if not (is_for_all_tasks(project, firing.task) and firing.first and firing.last):
        return [firing]
    firings = [replace(firing, task=name) for name in lineage.errors]
    for task in lineage.tasks.values():
        due = partitions_for_days(task, firing.first, firing.last)
        firings.append(replace(firing, task=task.name, first=due[0] or None, last=due[-1] or None))
    return firings


def _covered(task: Task, firing: Firing) -> list[str]:
    """Return the partitions that a firing should have built."""
    if task.period and not firing.first and (schedule := task.spec.schedule):
        # Its files could not be read then, so it was recorded with no range.
        times = takewhile(lambda time: time <= firing.due, schedule.times_after(firing.due - CATCH_UP))
        spans = (schedule.span(time, task.period) for time in deque(times, maxlen=firing.times))
        return [partition for days in spans for partition in task.period.between(*days)]
    # The task's partitions may have been formatted differently then.
    with suppress(InputError):
        return task.partitions(None, firing.first, firing.last)
    return []
