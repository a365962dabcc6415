"""Work out which partitions of which tasks a backfill still has to build."""

import re
from collections.abc import Collection, Iterable, Sequence

from sqlkit.engines import Engine
from sqlkit.project import Project
from sqlkit.runs.freshness.days import likely_affected, partitions_in_source_rows
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.inputs import Input, inputs_of, partitions_fed_by, sources_of
from sqlkit.runs.freshness.task_states import TaskStates
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import SUCCEEDED
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Outcome
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.hooks import Timeline
from sqlkit.tasks.lineage import Lineage


def backfill_tasks(project: Project, name: str, downstream: bool) -> list[Task]:
    """Return a task and, with `downstream`, all tasks that depend on it, in lineage order."""
    task = read_task(project, name)
    if not downstream:
        return [task]
    lineage = Lineage(project)
    tasks = lineage.downstream([task.name])
    names = sorted(name for each in tasks for name in each.written_names)
    written = re.compile(
        "|".join(rf"\b{re.escape(name.partition('.')[2])}\b" for name in names).encode(), re.I
    )
    # An invalid task must not be skipped silently if it may read these tables.
    for invalid, error in lineage.errors.items():
        if any(
            path.is_file() and written.search(path.read_bytes())
            for path in project.task_folders()[invalid].iterdir()
        ):
            raise error
    return tasks


class BackfillPlan:
    """The pending partitions of each task. A finished partition makes those that read it pending.

    `BackfillCoordinator` updates it after each part. The pages and the scheduler only read it.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        requested: Iterable[str],
        downstream: bool,
        engine: Engine,
        ledger: Ledger,
    ) -> None:
        self.tasks, self._downstream, self._engine = tasks, downstream, engine
        self._fingerprints = TableFingerprints(engine, tasks[0].project, ledger, trust_metadata=False)
        self._inputs: dict[str, dict[str, Input]] = {}
        self._affected_cache: dict[tuple[str, str, frozenset[str]], set[str]] = {}
        self._timelines: dict[str, Timeline] = {}
        self.notes: list[str] = []
        self._pending: dict[str, set[str]] = {task.name: set() for task in tasks}
        self._pending[tasks[0].name] = self._carry_forward(tasks[0], set(requested))

    def record_versions(self, task: Task) -> None:
        """Remember a zipper's versions before it runs, to find out afterwards which days have changed."""
        if task.history and self._engine.exists(task.stored_target.name):
            sources = (source for reader in self.tasks for source in self._inputs_from(reader, task))
            if any(source.as_of_join for source in sources):
                self._timelines[task.name] = task.history.timeline(self._fingerprints_of(task.project))

    def record_outcomes(self, task: Task, outcomes: Iterable[Outcome], after: Project) -> None:
        """Remove a task's finished partitions, and add those that read them. `after` has its new rows."""
        statuses = {outcome.partition: outcome.status for outcome in outcomes}
        filled = [p for p, status in statuses.items() if status in ("changed", "unchanged")]
        empty = [p for p, status in statuses.items() if status == "no data"]
        self._pending[task.name] -= {
            p for p, status in statuses.items() if status in (*SUCCEEDED, "left alone")
        }
        fingerprints = self._fingerprints_of(after)
        readers = self.tasks if filled or empty else ()
        for reader, source in (
            (each, source) for each in readers for source in self._inputs_from(each, task)
        ):
            if source.as_of_join:
                earlier = self._timelines.get(task.name)
                changed = TaskStates(reader, fingerprints).with_other_versions(
                    source, self._built(reader), earlier
                )
                self._pending[reader.name] |= self._to_build(reader, changed)
                continue
            if filled and source.role != "dimension":
                derived = partitions_in_source_rows(
                    fingerprints, reader, list(self._inputs[reader.name].values())
                )
                self._pending[reader.name] |= self._to_build(reader, derived - self._built(reader))
            self._pending[reader.name] |= self._affected(reader, task, filled)
            # A partition that is empty now may have had rows when its readers were built.
            if emptied := self._affected(reader, task, empty):
                self._pending[reader.name] |= emptied & self._built(reader)

    def remaining(self) -> dict[str, list[str]]:
        """Return the partitions of each task that will still be built, if all of them pass."""
        remaining = self._remaining_by_task()
        return {task.name: sorted(remaining[task.name]) for task in self.tasks if remaining[task.name]}

    def ready(self, task: Task) -> list[str]:
        """Return the task's pending partitions, except those that read an unfinished one upstream."""
        remaining = self._remaining_by_task(before=task)
        waiting = {
            p for source in self.tasks for p in self._affected(task, source, remaining.get(source.name, ()))
        }
        return sorted(self._pending[task.name] - waiting)

    def _remaining_by_task(self, before: Task | None = None) -> dict[str, set[str]]:
        remaining: dict[str, set[str]] = {}
        for task in self.tasks[: self.tasks.index(before) if before else None]:
            affected = (self._affected(task, source, remaining.get(source.name, ())) for source in self.tasks)
            remaining[task.name] = self._pending[task.name].union(*affected)
        return remaining

    def _fingerprints_of(self, project: Project) -> TableFingerprints:
        return TableFingerprints(self._engine, project, self._fingerprints.ledger, trust_metadata=True)

    def _inputs_from(self, task: Task, writer: Task) -> list[Input]:
        """Return the task's inputs that `writer` fills."""
        # A view is never rebuilt. Its readers depend directly on the tables under it.
        if task is writer or task.is_view:
            return []
        return [self._input(task, name) for name in sorted(writer.written_names & sources_of(task))]

    def _affected(self, task: Task, writer: Task, written: Collection[str]) -> set[str]:
        """Return the partitions of `task` to rebuild after `writer` has written these partitions."""
        if not written:
            return set()
        key = (task.name, writer.name, frozenset(written))
        if key not in self._affected_cache:
            reached = (
                self._reading_partitions(task, writer, source, written)
                for source in self._inputs_from(task, writer)
            )
            self._affected_cache[key] = set[str]().union(*reached)
        return self._affected_cache[key]

    def _reading_partitions(
        self, task: Task, writer: Task, source: Input, written: Collection[str]
    ) -> set[str]:
        if source.as_of_join:
            return self._to_build(
                task, set(likely_affected(task, source.as_of_join, self._built(task), written))
            )
        if source.role == "dimension":
            note = (
                f"{task.name} is left as it is: {short_name(source.stored.name)} is only a dimension of it."
            )
            if note not in self.notes:
                self.notes.append(note)
            return set()
        affected = built = self._built(task)
        if source.role == "partitions" and writer.target.partition_by:
            known = {
                *written,
                *(self._fingerprints.partition_values(source.stored) if source.condition else ()),
            }
            read = source.partitions_read({*built, *partitions_fed_by(task, source, known)}, written)
            affected = {partition for partition, labels in read.items() if labels}
        return self._to_build(task, affected)

    def _to_build(self, task: Task, affected: set[str]) -> set[str]:
        return {p for p in self._carry_forward(task, affected) if p >= (task.cutover or "")}

    def _carry_forward(self, task: Task, partitions: set[str]) -> set[str]:
        """Add the later partitions that read these ones, as those of a running total do."""
        if not (self._downstream and task.reads_target and task.period and partitions):
            return partitions
        reached, known = set(partitions), self._built(task) | partitions
        for partition, read in sorted(
            self._input(task, task.target.name).partitions_read(known, known).items()
        ):
            if reached.intersection(label for label in read if label < partition):
                reached.add(partition)
        return reached

    def _built(self, task: Task) -> set[str]:
        period = task.period
        return (
            set(filter(period.matches, self._fingerprints.partition_values(task.partition_table)))
            if period
            else {""}
        )

    def _input(self, task: Task, name: str) -> Input:
        if task.name not in self._inputs:
            self._inputs[task.name] = {each.name: each for each in inputs_of(task, self._engine)}
        return self._inputs[task.name][name]
