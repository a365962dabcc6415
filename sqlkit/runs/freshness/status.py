"""The state of each partition of a task, with what it waits on upstream and what runs are doing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import CancelledError, Error
from sqlkit.project import Project
from sqlkit.runs.freshness.days import likely_affected
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.inputs import Input, lineage_of, partitions_fed_by
from sqlkit.runs.freshness.task_states import STATE_FILTERS, TaskStates, view_state
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import SUCCEEDED
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import PartitionStatus

__all__ = [
    "STATE_FILTERS",
    "PartitionStatus",
    "WorkspaceStates",
    "states_without_upstream",
    "stored_states",
    "with_running",
]


def stored_states(
    task: Task, engine: Engine, ledger: Ledger, asked: Sequence[str] | None = None
) -> list[PartitionStatus]:
    """From the tables and the ledger's records. By default, every partition that is or should be there."""
    with engine.session():
        return WorkspaceStates(task.project, engine, ledger, count_rows=False).of(
            task, asked, count_rows=True
        )


def states_without_upstream(
    task: Task, engine: Engine, ledger: Ledger, asked: Sequence[str] | None = None, count_rows: bool = True
) -> list[PartitionStatus]:
    """As `stored_states`, with no look upstream: none is waiting."""
    with engine.session():
        if task.is_view:
            return [view_state(task, engine)]
        survey = TaskStates(task, TableFingerprints(engine, task.project, ledger, trust_metadata=True))
        return survey.states(asked or survey.expected, count_rows)


class WorkspaceStates:
    """The states of any of a workspace's tasks at one moment; each table is read once. Hold the engine.

    Without `count_rows`, partitions that a task never built are not read: they are taken to have rows.
    """

    def __init__(self, project: Project, engine: Engine, ledger: Ledger, count_rows: bool) -> None:
        self._project, self._engine, self._counting = project, engine, count_rows
        self._contents = TableFingerprints(engine, project, ledger, trust_metadata=True)
        self._surveys: dict[str, TaskStates] = {}
        self._own: dict[str, dict[str, PartitionStatus]] = {}
        self._causes: dict[str, dict[str, str]] = {}
        self._to_come: dict[str, set[str]] = {}

    def of(
        self, task: Task, asked: Sequence[str] | None = None, count_rows: bool = False
    ) -> list[PartitionStatus]:
        partitions = asked or ([""] if task.period is None else self._survey(task).expected)
        states = self._own_states(task, partitions, count_rows)
        causes = self._behind(task, [each.partition for each in states if each.state == "done"])
        return [
            replace(
                each, state="waiting", reason=f"It waits on {causes[each.partition]}. {each.reason}".strip()
            )
            if each.partition in causes
            else each
            for each in states
        ]

    def _survey(self, task: Task) -> TaskStates:
        if task.name not in self._surveys:
            self._surveys[task.name] = TaskStates(task, self._contents)
        return self._surveys[task.name]

    def _own_states(
        self, task: Task, partitions: Sequence[str], count_rows: bool = False
    ) -> list[PartitionStatus]:
        known = self._own.setdefault(task.name, {})
        if unknown := [partition for partition in partitions if partition not in known]:
            found = (
                [view_state(task, self._engine)]
                if task.is_view
                else self._survey(task).states(unknown, count_rows or self._counting)
            )
            known |= {each.partition: each for each in found}
        return [known[partition] for partition in partitions]

    def _writers(self, task: Task, table: str) -> list[Task]:
        tasks = lineage_of(self._project).tasks.values()
        return [each for each in tasks if table in each.written_names and each.name != task.name]

    def _possible(self, task: Task) -> set[str]:
        """Its partitions, and those that it will have once the tasks before it have caught up."""
        if task.name not in self._to_come:
            self._to_come[task.name] = found = set(self._survey(task).expected if task.period else [""])
            for source in self._survey(task).inputs if task.period else ():
                for writer in self._writers(task, source.name) if source.role == "partitions" else ():
                    if new := self._told(writer).difference(self._contents.partition_values(source.stored)):
                        found.update(
                            p for p in partitions_fed_by(task, source, new) if p >= (task.cutover or "")
                        )
        return self._to_come[task.name]

    def _told(self, task: Task) -> set[str]:
        """As `_possible`; none if the task cannot be looked at, which its own status says."""
        try:
            return self._possible(task)
        except (ConnectError, CancelledError):
            raise
        except Error:
            return self._to_come.setdefault(task.name, set())

    def _behind(self, task: Task, partitions: Collection[str]) -> dict[str, str]:
        """Those with work left, in themselves or upstream, each with where that work starts."""
        known = self._causes.setdefault(task.name, {})
        inputs = [] if task.is_view else self._survey(task).inputs
        unknown = set(partitions) - known.keys()
        own = next((each for each in inputs if each.own), None)
        if own and unknown:
            unknown |= {p for p in self._possible(task) if p < max(unknown)} - known.keys()
        if unknown:
            states = self._own_states(task, sorted(unknown))
            # Set first, so that tasks in a cycle come to an end.
            known |= {each.partition: self._cause(task, each) for each in states}
            rest = [p for p in sorted(unknown) if not known[p] and p >= (task.cutover or "")]
            for source in (each for each in inputs if rest and not each.own):
                known |= self._waiting_on(task, source, [p for p in rest if not known[p]])
            for name in sorted(task.source_names) if rest and task.is_view else ():
                for writer in self._writers(task, name):
                    known[""] = known[""] or next(
                        iter(self._upstream(writer, self._told(writer)).values()), ""
                    )
            for partition, read in (
                own.partitions_read(rest, known).items() if own and any(known.values()) else ()
            ):
                known[partition] = known[partition] or next(filter(None, map(known.get, read)), "")
        return {partition: known[partition] for partition in sorted(partitions) if known[partition]}

    def _upstream(self, writer: Task, partitions: Collection[str]) -> dict[str, str]:
        try:
            return self._behind(writer, partitions)
        except (ConnectError, CancelledError):
            raise
        except Error:
            return {}

    def _cause(self, task: Task, found: PartitionStatus) -> str:
        if not (found.state != "done" if task.is_view else self._survey(task).has_work(found)):
            return ""
        where = f" in {found.partition}" if found.partition else ""
        return f"{task.name}, which {'failed' if found.state == 'failed' else f'is {found.state}'}{where}"

    def _waiting_on(self, task: Task, source: Input, partitions: Sequence[str]) -> dict[str, str]:
        if source.view:
            return dict.fromkeys(partitions, self._cause(source.view, self._own_states(source.view, [""])[0]))
        found: dict[str, str] = {}
        for writer in (
            self._writers(task, source.name) if source.role != "dimension" or source.as_of_join else ()
        ):
            labels = self._told(writer) if partitions else set()
            if source.role == "partitions":
                labels = set().union(*source.partitions_read(partitions, labels).values())
            if not (causes := self._upstream(writer, labels)):
                continue
            if source.role == "partitions":
                found |= {
                    p: causes[read[0]]
                    for p, read in source.partitions_read(partitions, causes).items()
                    if read
                }
            else:
                reached = (
                    likely_affected(task, source.as_of_join, partitions, causes)
                    if source.as_of_join
                    else partitions
                )
                found |= dict.fromkeys(reached, causes[min(causes)])
        return found


def with_running(task: Task, ledger: Ledger, states: Sequence[PartitionStatus]) -> list[PartitionStatus]:
    """`states`, with what the runs at work have reached since. It asks only the ledger."""
    found = {each.partition: each for each in states}
    for run in ledger.active():
        ours = (run.action, run.name, run.connection) == ("run", task.name, task.project.connection_name)
        if not ours or run.options.dry_run:
            continue
        steps = (step for step in ledger.steps(run.id) if step.state not in ("staged", "publishing"))
        through = {outcome.partition: outcome for step in steps for outcome in step.outcomes}
        for partition in found.keys() & (run.partitions(task.period) if task.period else [""]):
            outcome, rows = through.get(partition), found[partition].rows
            if outcome is None:
                found[partition] = PartitionStatus(partition, "running", f"Run {run.id}.", rows)
            elif outcome.status in ("blocked", "failed"):
                found[partition] = PartitionStatus(
                    partition, "failed", f"Run {run.id}: {outcome.reason}", rows
                )
            elif outcome.status in SUCCEEDED and found[partition].state not in ("done", "waiting"):
                found[partition] = PartitionStatus(partition, "done", f"Just built by run {run.id}.", None)
    return list(found.values())
