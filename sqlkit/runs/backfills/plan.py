"""Which partitions of which tasks a backfill has still to build."""

import re
from collections.abc import Collection, Iterable, Sequence

from sqlkit.engines import Engine
from sqlkit.project import Project
from sqlkit.runs.freshness.days import Timeline, likely_affected, partitions_in_source_rows, timeline
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.inputs import Input, inputs_of, partitions_fed_by, product_of, sources_of
from sqlkit.runs.freshness.task_states import TaskStates
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import SUCCEEDED
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Outcome
from sqlkit.tasks import Task, ViewTask, ZipperTask, read_task
from sqlkit.tasks.lineage import Lineage


def backfill_tasks(project: Project, name: str, downstream: bool) -> list[Task]:
    """A task, and with `downstream` all that build on it, in order."""
    task = read_task(project, name)
    if not downstream:
        return [task]
    lineage = Lineage(project)
    tasks = lineage.downstream([task.name])
    names = sorted(name for each in tasks for name in each.written_names)
    written = re.compile(
        "|".join(rf"\b{re.escape(name.partition('.')[2])}\b" for name in names).encode(), re.I
    )
    # A task with a wrong file must not be passed over if it may read these tables.
    for broken, error in lineage.errors.items():
        if any(
            path.is_file() and written.search(path.read_bytes())
            for path in project.task_folders()[broken].iterdir()
        ):
            raise error
    return tasks


class BackfillPlan:
    def __init__(
        self, tasks: Sequence[Task], asked: Iterable[str], downstream: bool, engine: Engine, ledger: Ledger
    ) -> None:
        self.tasks, self._downstream, self._engine = tasks, downstream, engine
        self._contents = TableFingerprints(engine, tasks[0].project, ledger, trust_metadata=False)
        self._inputs: dict[str, dict[str, Input]] = {}
        self._known: dict[tuple[str, str, frozenset[str]], set[str]] = {}
        self._timelines: dict[str, Timeline] = {}
        self.notes: list[str] = []
        self._pending: dict[str, set[str]] = {task.name: set() for task in tasks}
        self._pending[tasks[0].name] = self._with_own_readers(tasks[0], set(asked))

    def note_versions(self, task: Task) -> None:
        """Call it before a task runs. What a zipper's run changes is told from its versions."""
        if isinstance(task, ZipperTask) and self._engine.exists(task.stored_target.name):
            sources = (source for reader in self.tasks for source in self._sources(reader, task))
            if any(source.as_of_join for source in sources):
                self._timelines[task.name] = timeline(self._contents_of(task.project), task)

    def settle(self, task: Task, outcomes: Iterable[Outcome], after: Project) -> None:
        """What is through needs no more work, and what reads it does. `after` has the task's new rows."""
        statuses = {outcome.partition: outcome.status for outcome in outcomes}
        filled = [p for p, status in statuses.items() if status in ("changed", "unchanged")]
        empty = [p for p, status in statuses.items() if status == "no data"]
        self._pending[task.name] -= {
            p for p, status in statuses.items() if status in (*SUCCEEDED, "left alone")
        }
        contents = self._contents_of(after)
        readers = self.tasks if filled or empty else ()
        for reader, source in ((each, source) for each in readers for source in self._sources(each, task)):
            if source.as_of_join:
                earlier = self._timelines.get(task.name)
                changed = TaskStates(reader, contents).with_other_versions(
                    source, self._built(reader), earlier
                )
                self._pending[reader.name] |= self._to_build(reader, changed)
                continue
            if filled and source.role != "dimension":
                derived = partitions_in_source_rows(
                    contents, reader, list(self._inputs[reader.name].values())
                )
                self._pending[reader.name] |= self._to_build(reader, derived - self._built(reader))
            self._pending[reader.name] |= self._touched(reader, task, filled)
            # It may have had rows when its readers were built.
            if emptied := self._touched(reader, task, empty):
                self._pending[reader.name] |= emptied & self._built(reader)

    def remaining(self) -> dict[str, list[str]]:
        """All that is left, if every partition passes."""
        left = self._left()
        return {task.name: sorted(left[task.name]) for task in self.tasks if left[task.name]}

    def ready(self, task: Task) -> list[str]:
        """Not those that would mix new rows with old ones, which a blocked partition has left upstream."""
        left = self._left(before=task)
        waiting = {p for source in self.tasks for p in self._touched(task, source, left.get(source.name, ()))}
        return sorted(self._pending[task.name] - waiting)

    def _left(self, before: Task | None = None) -> dict[str, set[str]]:
        left: dict[str, set[str]] = {}
        for task in self.tasks[: self.tasks.index(before) if before else None]:
            fed = (self._touched(task, source, left.get(source.name, ())) for source in self.tasks)
            left[task.name] = self._pending[task.name].union(*fed)
        return left

    def _contents_of(self, project: Project) -> TableFingerprints:
        return TableFingerprints(self._engine, project, self._contents.ledger, trust_metadata=True)

    def _sources(self, task: Task, writer: Task) -> list[Input]:
        """Those of a task's inputs that `writer` fills."""
        # What reads a view is touched by the view's tables, and the view itself never is.
        if task is writer or isinstance(task, ViewTask):
            return []
        return [self._input(task, name) for name in sorted(writer.written_names & sources_of(task))]

    def _touched(self, task: Task, writer: Task, written: Collection[str]) -> set[str]:
        if not written:
            return set()
        key = (task.name, writer.name, frozenset(written))
        if key not in self._known:
            found = (self._readers(task, writer, source, written) for source in self._sources(task, writer))
            self._known[key] = set[str]().union(*found)
        return self._known[key]

    def _readers(self, task: Task, writer: Task, source: Input, written: Collection[str]) -> set[str]:
        if source.as_of_join:
            return self._to_build(
                task, set(likely_affected(task, source.as_of_join, self._built(task), written))
            )
        if source.role == "dimension":
            note = (
                f"{task.name} is left as it is: {short_name(source.stored.name)} is only a dimension of it."
            )
            self.notes += [] if note in self.notes else [note]
            return set()
        touched = built = self._built(task)
        if source.role == "partitions" and writer.target.partition_by:
            known = {*written, *(self._contents.partition_values(source.stored) if source.condition else ())}
            read = source.partitions_read({*built, *partitions_fed_by(task, source, known)}, written)
            touched = {partition for partition, labels in read.items() if labels}
        return self._to_build(task, touched)

    def _to_build(self, task: Task, touched: set[str]) -> set[str]:
        return {p for p in self._with_own_readers(task, touched) if p >= (task.cutover or "")}

    def _with_own_readers(self, task: Task, partitions: set[str]) -> set[str]:
        """A running total reads its own earlier partitions, so a correction is carried forward."""
        if not (self._downstream and task.reads_target and task.period and partitions):
            return partitions
        found, known = set(partitions), self._built(task) | partitions
        for partition, read in sorted(
            self._input(task, task.target.name).partitions_read(known, known).items()
        ):
            if found.intersection(label for label in read if label < partition):
                found.add(partition)
        return found

    def _built(self, task: Task) -> set[str]:
        period = task.period
        return (
            set(filter(period.matches, self._contents.partition_values(product_of(task)))) if period else {""}
        )

    def _input(self, task: Task, name: str) -> Input:
        if task.name not in self._inputs:
            self._inputs[task.name] = {each.name: each for each in inputs_of(task, self._engine)}
        return self._inputs[task.name][name]
