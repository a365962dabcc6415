"""Choose the partitions that a backfill starts from: by their dates and states, and those read upstream."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlkit.engines import Engine
from sqlkit.runs.backfills.scope import BackfillScope, partitions_for_days, with_upstream
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.histories import applied_dates
from sqlkit.runs.freshness.inputs import Input, inputs_of, lineage_of, readers_of_dates
from sqlkit.runs.freshness.status import WorkspaceStates, states_without_upstream
from sqlkit.runs.freshness.task_states import view_state
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import ALL_TASKS, Selection
from sqlkit.sql.periods import UNITS
from sqlkit.tasks import Task

TO_DO = ("missing", "stale", "failed")


def states_to_choose(only: Collection[str], upstream: bool) -> list[str]:
    """A waiting partition becomes stale once its upstream is built, so it then counts as stale."""
    return [*only, "waiting"] if upstream and "stale" in only else list(only)


class PartitionSelector:
    """Makes a `Selection` for each task of a backfill. It only reads; use it inside one engine session.

    The coordinator stores the result, because the states by which it chose change as the backfill runs.
    """

    def __init__(self, scope: BackfillScope, engine: Engine, ledger: Ledger) -> None:
        self._scope, self._options, self._engine, self._ledger = scope, scope.options, engine, ledger
        self._states = WorkspaceStates(scope.project, engine, ledger, count_rows=True)
        self._read_in_full: set[str] = set()
        """The upstream tasks of which every partition is read, even one that does not exist yet."""

    def select(self) -> list[Selection]:
        chosen = {task.name: self._choose(task) for task in self._scope.starts}
        read = self._read_by(chosen) if self._options.upstream else {}
        return [
            self._selection(task, chosen.get(task.name, []), read.get(task.name, set()))
            for task in self._scope.tasks
        ]

    def incomplete(self) -> dict[str, set[str]]:
        """Return the partitions that earlier scheduled runs failed to build, and that are still not done."""
        incomplete = {}
        for task in self._scope.tasks:
            spans = (days for name, *days in self._options.failed_before if name in (task.name, ALL_TASKS))
            if due := sorted({p for days in spans for p in partitions_for_days(task, *days) if p}):
                statuses = states_without_upstream(task, self._engine, self._ledger, due, count_rows=False)
                # A cumulative task catches up on its missing days by itself.
                fine = ("done", "missing") if task.cumulative and not task.by_date else ("done",)
                if partitions := {status.partition for status in statuses if status.state not in fine}:
                    incomplete[task.name] = partitions
        return incomplete

    def _choose(self, task: Task) -> list[str]:
        options, requested = self._options, self._scope.requested(task)
        if not options.only or options.partitions is not None:
            return requested
        if self._scope.is_simple:
            statuses = states_without_upstream(task, self._engine, self._ledger, requested)
        else:
            if options.upstream and not requested:
                requested = sorted(self._states.foreseen(task))
            statuses = self._states.of(task, requested)
        states = states_to_choose(options.only, options.upstream)
        return [status.partition for status in statuses if status.matches_filter(states)]

    def _selection(self, task: Task, chosen: list[str], read: set[str]) -> Selection:
        selection = Selection(task.name, task.stored_target.name, chosen)
        if not (self._options.downstream or task.name in self._read_in_full):
            selection.limit = sorted(read.union(chosen))
        if self._scope.is_simple and not task.by_date:
            return selection
        selection.first = first = self._first_partition(task)
        by_state = task.by_date and self._options.only
        if (self._options.has_several_tasks or by_state) and chosen and chosen[0] < first:
            start = "cut-over" if first == task.cutover else "full extract"
            selection.note = f"{task.name} is left alone before its {start}, {first}."
            if task.by_date and first != task.cutover:
                selection.note = (
                    f"{task.name} is left alone before {first}. Only --rebuild can run its earlier dates."
                )
            selection.partitions = [partition for partition in chosen if partition >= first]
        if others := sorted(read.difference(chosen)):
            to_do = (status.partition for status in self._states.of(task, others) if status.state in TO_DO)
            selection.partitions = sorted(
                {*selection.partitions, *(p for p in to_do if p >= first or not task.by_date)}
            )
        if task.is_view and selection.partitions:
            selection.reaches_readers = view_state(task, self._engine).state != "done"
        return selection

    def _first_partition(self, task: Task) -> str:
        """Return the first partition that the task can build, or ''."""
        if not ((task.cumulative or task.by_date) and task.period) or (
            task.by_date and self._scope.rebuilds(task)
        ):
            return task.cutover or ""
        tables = TableFingerprints(self._engine, task.project, self._ledger, trust_metadata=True)
        if task.by_date:
            return max(task.cutover or "", task.oldest_date(applied_dates(tables, task)))
        sources = {source.name: source.stored for source in inputs_of(task, self._engine)}
        return max(task.cutover or "", task.freshness_rules(tables, sources).first_partition)

    def _read_by(self, chosen: Mapping[str, Sequence[str]]) -> dict[str, set[str]]:
        """Return, by task, the chosen partitions and all that they read, directly or not."""
        tasks = self._scope.tasks
        read = {task.name: set(chosen.get(task.name, ())) for task in tasks}
        for task in reversed(tasks):
            # Before the cut-over, another job built the rows. What it read does not matter.
            wanted = {partition for partition in read[task.name] if partition >= (task.cutover or "")}
            # The tables under a view are inputs of its readers too, with the readers' own conditions.
            if not wanted or (task.is_view and not chosen.get(task.name)):
                continue
            inputs = inputs_of(task, self._engine)
            read[task.name] = wanted = self._with_earlier(task, inputs, wanted)
            for source in inputs:
                for writer in (t for t in tasks if t is not task and source.name in t.written_names):
                    read[writer.name] |= self._read_from(writer, source, task, wanted)
        return read

    def _with_earlier(self, task: Task, inputs: Sequence[Input], wanted: set[str]) -> set[str]:
        """Add the task's own earlier partitions that these build on, as in a zipper or a running total."""
        own_target = next((source for source in inputs if source.is_target), None)
        if not (task.period and (own_target or (task.cumulative and inputs))):
            return wanted
        first, last = task.cutover or "", max(wanted)
        known = wanted | {p for p in self._states.foreseen(task) if first <= p < last}
        if not own_target:
            return known
        reached = set(wanted)
        for partition, labels in sorted(own_target.partitions_read(known, known).items(), reverse=True):
            if partition in reached:
                reached.update(label for label in labels if label < partition)
        return reached

    def _read_from(self, writer: Task, source: Input, reader: Task, wanted: set[str]) -> set[str]:
        """Return the partitions of `writer` that the `wanted` ones of `reader` read."""
        labels = self._states.foreseen(writer) | self._for_same_days(writer, reader, wanted)
        if writer.by_date and writer.period and reader.period:
            return {date for date in labels if readers_of_dates(reader, source, writer, [date], wanted)}
        if source.role == "partitions" and source.condition is not None and writer.target.partition_by:
            return set().union(*source.partitions_read(wanted, labels).values())
        self._read_in_full.add(writer.name)
        return labels

    def _for_same_days(self, writer: Task, reader: Task, wanted: set[str]) -> set[str]:
        """Return the writer's partitions for the days of `wanted`, which its sources may not foresee."""
        if not (writer.period and reader.period):
            return set()
        spans = [(reader.period.start_time(p), reader.period.last_hour(p)) for p in wanted]
        if UNITS.index(writer.period.unit) < UNITS.index(reader.period.unit):
            # A month does not need its days that have no source rows. Only an extract can bring more.
            lineage = lineage_of(writer.project)
            upstream = (lineage.tasks[name] for name in with_upstream(lineage, [writer.name]))
            if not any(task.source_database and task.period for task in upstream):
                return set()
            now = datetime.now()
            spans = [(first, min(last, now)) for first, last in spans if first <= now]
        return {partition for days in spans for partition in writer.period.between(*days)}
