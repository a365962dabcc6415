"""Work out which partitions of which tasks a backfill still has to build."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sqlkit.engines import Engine
from sqlkit.project import Project
from sqlkit.runs.freshness.days import likely_affected, partitions_in_source_rows
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.histories import built_partitions
from sqlkit.runs.freshness.inputs import (
    Input,
    dates_following,
    inputs_of,
    partitions_fed_by,
    readers_of_dates,
    sources_of,
)
from sqlkit.runs.freshness.task_states import TaskStates
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import SUCCEEDED, Selection
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Outcome
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import Timeline


class BackfillPlan:
    """The pending partitions of each task. A finished partition makes those that read it pending.

    `BackfillCoordinator` takes its parts from it, and updates it after each. The pages and the scheduler only
    read it.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        selections: Iterable[Selection],
        engine: Engine,
        ledger: Ledger,
        incomplete: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """The `incomplete` partitions are not built for their own sake, but those that read them wait."""
        self.tasks, self._engine = tasks, engine
        self._fingerprints = TableFingerprints(engine, tasks[0].project, ledger, trust_metadata=False)
        self._inputs: dict[str, dict[str, Input]] = {}
        self._affected_cache: dict[tuple[str, str, frozenset[str]], set[str]] = {}
        self._timelines: dict[str, Timeline] = {}
        self._selections = {task.name: Selection(task.name, task.stored_target.name, []) for task in tasks}
        self._selections |= {selection.task: selection for selection in selections}
        self.notes = [selection.note for selection in self._selections.values() if selection.note]
        self.incomplete = {task.name: set((incomplete or {}).get(task.name, ())) for task in tasks}
        self._writers = {task.name: self._writers_of(task) for task in tasks}
        self._pending = {
            task.name: self._carry_forward(task, set(self._selections[task.name].partitions))
            for task in tasks
        }

    def parts(self) -> Iterator[tuple[Task, list[str]]]:
        """Yield each task with the partitions to build now. Record their outcomes before taking the next.

        Only this method decides the order of the work. It finishes one task before it starts the next.
        """
        for task in self.tasks:
            with self._engine.session():
                self._record_versions(task)
                ready = self._ready(task)
            if ready:
                yield task, ready

    def _record_versions(self, task: Task) -> None:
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
        finished = {p for p, status in statuses.items() if status in (*SUCCEEDED, "left alone")}
        self._pending[task.name] -= finished
        self.incomplete[task.name] -= finished
        fingerprints = self._fingerprints_of(after)
        readers = self.tasks if filled or empty else ()
        for reader, source in (
            (each, source) for each in readers for source in self._inputs_from(each, task)
        ):
            if source.writers and task.by_date and task.period:
                applied = [*filled, *empty] if reader.by_date or task.cumulative else filled
                stale = (
                    TaskStates(reader, fingerprints).with_other_input(source)
                    if "changed" in statuses.values()
                    else set()
                )
                self._pending[reader.name] |= self._to_build(
                    reader, stale | dates_following(reader, task, applied)
                )
                continue
            if source.as_of_join:
                earlier = self._timelines.get(task.name)
                changed = TaskStates(reader, fingerprints).with_other_versions(
                    source, self._built(reader), earlier
                )
                self._pending[reader.name] |= self._to_build(reader, changed)
                continue
            if source.role == "dimension" and "changed" in statuses.values():
                self._note_dimension(reader, source)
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
        remaining = self._with_readers(self._pending, self.tasks)
        return {task.name: sorted(remaining[task.name]) for task in self.tasks if remaining[task.name]}

    def _ready(self, task: Task) -> list[str]:
        """Return the task's pending partitions, except those that read an unfinished one upstream."""
        pending, writers = self._pending[task.name], self._writers[task.name]
        earlier = self.tasks[: self.tasks.index(task)]
        unfinished = self._with_readers(
            {each.name: self._pending[each.name] | self.incomplete[each.name] for each in earlier}, earlier
        )
        waiting = self._carry_forward(task, self.incomplete[task.name] - pending)
        for writer in (writer for writer in writers if unfinished[writer.name]):
            waiting = waiting | self._affected(task, writer, unfinished[writer.name])
            # A dimension rebuilds nothing, but a task that was to run after it must not use its old rows.
            if self._selections[task.name].partitions and any(
                source.role == "dimension" and not source.as_of_join
                for source in self._inputs_from(task, writer)
            ):
                return []
        if task.by_date and task.cumulative and (first := min(pending & waiting, default="")):
            waiting = waiting | {date for date in pending if date > first}
        return sorted(pending - waiting)

    def _with_readers(self, partitions: Mapping[str, set[str]], tasks: Sequence[Task]) -> dict[str, set[str]]:
        """Return the `partitions` of each task, with those that read any of them, directly or not."""
        reached: dict[str, set[str]] = {}
        for task in tasks:
            affected = (self._affected(task, w, reached[w.name]) for w in self._writers[task.name])
            reached[task.name] = partitions[task.name].union(*affected)
        return reached

    def _writers_of(self, task: Task) -> list[Task]:
        # A view is never rebuilt for its tables. Its readers depend directly on the tables under it.
        sources = set() if task.is_view or len(self.tasks) == 1 else sources_of(task)
        writers = (other for other in self.tasks if other is not task and other.written_names & sources)
        return [writer for writer in writers if self._selections[writer.name].reaches_readers]

    def _fingerprints_of(self, project: Project) -> TableFingerprints:
        return TableFingerprints(self._engine, project, self._fingerprints.ledger, trust_metadata=True)

    def _inputs_from(self, task: Task, writer: Task) -> list[Input]:
        """Return the task's inputs that `writer` fills."""
        if writer not in self._writers[task.name]:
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
        if source.writers and writer.by_date and writer.period:
            known = self._known(task) | dates_following(task, writer, written)
            return self._to_build(task, set(readers_of_dates(task, source, writer, written, known)))
        if source.as_of_join:
            return self._to_build(
                task, set(likely_affected(task, source.as_of_join, self._known(task), written))
            )
        if source.role == "dimension":
            if not self._selections[task.name].partitions:
                self._note_dimension(task, source)
            return set()
        affected = built = self._known(task)
        if source.role == "partitions" and writer.target.partition_by:
            known = {
                *written,
                *(self._fingerprints.partition_values(source.stored) if source.condition else ()),
            }
            read = source.partitions_read({*built, *partitions_fed_by(task, source, known)}, written)
            affected = {partition for partition, labels in read.items() if labels}
        return self._to_build(task, affected)

    def _note_dimension(self, task: Task, source: Input) -> None:
        subject = f"{task.name} is left as it is"
        if self._selections[task.name].partitions:
            if self._built(task) <= self._pending[task.name]:
                return
            subject = f"The other partitions of {task.name} are left as they are"
        note = f"{subject}: {short_name(source.stored.name)} is only a dimension of it."
        if note not in self.notes:
            self.notes.append(note)

    def _to_build(self, task: Task, affected: set[str]) -> set[str]:
        selection = self._selections[task.name]
        first = max(task.cutover or "", selection.first)
        partitions = {p for p in self._carry_forward(task, affected) if p >= first}
        return partitions if selection.limit is None else partitions.intersection(selection.limit)

    def _carry_forward(self, task: Task, partitions: set[str]) -> set[str]:
        """Add the later partitions that read these ones, as those of a running total do."""
        limit = self._selections[task.name].limit
        has_room = limit is None or not partitions.issuperset(limit)
        if not (task.reads_target and task.period and partitions and has_room):
            return partitions
        reached = set(partitions)
        known = partitions.union(self._known(task) if limit is None else limit)
        for partition, read in sorted(
            self._input(task, task.target.name).partitions_read(known, known).items()
        ):
            if reached.intersection(label for label in read if label < partition):
                reached.add(partition)
        return reached

    def _known(self, task: Task) -> set[str]:
        return self._built(task).union(self._selections[task.name].partitions)

    def _built(self, task: Task) -> set[str]:
        period = task.period
        return set(filter(period.matches, built_partitions(self._fingerprints, task))) if period else {""}

    def _input(self, task: Task, name: str) -> Input:
        if task.name not in self._inputs:
            self._inputs[task.name] = {each.name: each for each in inputs_of(task, self._engine)}
        return self._inputs[task.name][name]
