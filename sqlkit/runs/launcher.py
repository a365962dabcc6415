"""Record a run in the ledger, start its worker, and wait for it."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from msgspec.structs import replace

from sqlkit.engines import Engine, connect
from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Project
from sqlkit.project.locks import try_lock
from sqlkit.project.restore_swap import between_restores
from sqlkit.project.task_versions import VersionStore
from sqlkit.runs.execution import Execution
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, RunAction, RunOptions, now
from sqlkit.runs.recovery import liveness_lock, recover
from sqlkit.runs.task_runs import run_task
from sqlkit.runs.undo import UndoObstacles, require_undoable, with_undo_refusals
from sqlkit.runs.worker import RunWork, Worker, workers
from sqlkit.sql.periods import is_open_end
from sqlkit.tasks import Task, read_task

# Each batch of such a preview reads the staged rows of all earlier batches.
_MAX_CHAINED_PREVIEW = 62


class Launcher:
    """Starts runs on one connection. `Runner` calls it for users' requests, and `BackfillCoordinator` for
    the parts of a backfill. Every `start` method returns the run's id at once.
    """

    def __init__(
        self, project: Project, ledger: Ledger, connection: str, parent: Engine | None = None
    ) -> None:
        self._project, self._ledger, self._connection = project, ledger, connection
        self._parent = parent
        """A backfill's engine. Its parts use its session, since on Tez each session starts an application."""

    def start(
        self,
        action: RunAction,
        name: str,
        target: str,
        options: RunOptions,
        work: RunWork,
        engine: Engine | None = None,
        on_recorded: Callable[[Run], None] | None = None,
        **fields: Any,
    ) -> int:
        """Record a new `Run` with these `fields`, and do `work` on a thread of its own.

        `on_recorded` is called inside the transaction that records the run.
        """
        project, ledger = self._project, self._ledger
        project.require_operator()
        engine = engine or self._writing_engine(target)
        engine.require_known_format()
        if project.is_draft:
            options = replace(options, dry_run=True, draft=True)

        def new_run(run_id: int) -> Run:
            owner = self._connection, project.user
            return Run(
                run_id, action, name, target, *owner, options.as_parameters(), now(), "waiting", **fields
            )

        # If the ledger cannot commit, the next run gets the same id, so the lock must be released.
        with ExitStack() as on_failure:
            with between_restores(project.root), ledger.transaction():
                run = ledger.add(new_run)
                if run.part_of and ledger.get(run.part_of).pinned:
                    run.pinned = True
                    ledger.save(run)
                if on_recorded:
                    on_recorded(run)
                # Acquire this before anyone can see the run, or it would look crashed.
                alive = liveness_lock(project, run.id)
                on_failure.enter_context(alive)
            on_failure.pop_all()
        Worker(project, ledger, engine, run, alive, work).start()
        return run.id

    def start_task(
        self, action: RunAction, task: Task, options: RunOptions, work: RunWork, **fields: Any
    ) -> int:
        fields |= {"cumulative": task.cumulative, "definition": task.digest}
        fields["other_targets"] = [table.name for table in task.stored_targets[1:]]
        if action == "run" and not self._project.is_draft:
            # An edit from outside may later be applied from a date, which takes the files that it replaced.
            self._project.require_operator()
            VersionStore(self._project, task.name).record(task.folder, task.target.names)
        return self.start(action, task.name, task.stored_target.name, options, work, **fields)

    def start_partitions(
        self, task_name: str, partitions: Sequence[str], options: RunOptions, part_of: int | None = None
    ) -> int:
        task, engine = read_task(self._project, task_name), None
        if not part_of and is_counted_only(self._project, options):
            options, engine = replace(options, counts_only=True), connect(self._project, self._connection)
            engine.inline_work_tables()
        require_runnable(task, partitions, options)
        work = partial(run_task, task=task, partitions=partitions)
        options = with_range(options, task, partitions)
        return self.start_task(
            "run", task, options, work, engine=engine, total=len(partitions), part_of=part_of
        )

    def start_undo(self, run: Run, undo: RunWork, part_of: int | None = None) -> int:
        require_undoable(run, self._ledger)
        scope = ("first", "last", "partitions", "through", "keys", "files")
        options = RunOptions(**{name: getattr(run.options, name) for name in scope})

        def work(execution: Execution) -> None:
            # Later runs are looked for only now, under the table's lock.
            UndoObstacles(self._ledger).require_none(self._ledger.get(run.id))
            undo(execution)

        fields: dict[str, Any] = {"undoes": run.id, "is_parent": run.is_parent, "part_of": part_of}
        fields["other_targets"] = run.other_targets
        return self.start("undo", run.name, run.target, options, work, **fields)

    def restart(self, run_id: int, prepare: Callable[[Run], bool], work: RunWork) -> int:
        """Start a worker on a run that has ended, to confirm or resume it.

        `prepare` may edit the record, raise to refuse, or return False if there is nothing left to do.
        """
        project, ledger = self._project, self._ledger
        engine = self._writing_engine(self.get(run_id).target)
        alive = liveness_lock(project, run_id)
        while not self.get(run_id).active and not try_lock(alive, 0.05):
            pass
        try:
            with between_restores(project.root), ledger.transaction():
                run = ledger.get(run_id)
                if not prepare(run):
                    alive.release(force=True)
                    return run_id
                run.state, run.message, run.cause, run.finished, run.done = "waiting", "", "", None, 0
                run.resumed = now()
                run.update_options(continued_by="" if project.user == run.user else project.user)
                ledger.clear_cancel(run_id)
                ledger.save(run)
        except BaseException:
            alive.release(force=True)
            raise
        Worker(project, ledger, engine, run, alive, work).start()
        return run_id

    def wait(self, run_id: int, seconds: float | None = None) -> Run:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        for worker in workers():
            if (worker.root, worker.run_id) == (self._project.root, run_id):
                worker.join(seconds)
        while (run := self._ledger.get(run_id)).active and time.monotonic() < deadline:
            time.sleep(0.1)
            recover(self._project, self._ledger)
        return with_undo_refusals([run], self._ledger)[0]

    def get(self, run_id: int) -> Run:
        run = self._ledger.get(run_id)
        if run.connection != self._connection:
            raise InputError(f"Run {run_id} was on the connection {run.connection}; choose it with -c.")
        return run

    def _writing_engine(self, target: str) -> Engine:
        if target:
            self._project.require_writable(self._connection, target)
        else:
            # A backfill of several tasks has no target of its own. It checks those of its parts.
            self._project.require_operator()
            if self._project.connection(self._connection).read_only:
                raise RefusedError(
                    f"The connection {self._connection} is read-only. To allow writes, list the tables under "
                    f"writable, in [connections.{self._connection}] of sqlkit.toml."
                )
        engine = connect(self._project, self._connection, writing=True)
        if self._parent:
            engine.share_session(self._parent)
        return engine


def is_counted_only(project: Project, options: RunOptions) -> bool:
    """Return whether this is one task's preview on a read-only cluster, which is made by SELECTs alone."""
    is_read_only = project.capabilities.remote and project.connection(project.connection_name).read_only
    return is_read_only and options.dry_run and not (options.downstream or options.upstream or options.only)


def with_range(options: RunOptions, task: Task, partitions: Sequence[str]) -> RunOptions:
    """Return `options` with the range of `partitions`. They are listed only if the range has gaps."""
    if not partitions:
        return options
    gaps = task.period and (
        is_open_end(partitions[-1])
        or len(task.period.between(partitions[0], partitions[-1])) > len(partitions)
    )
    return replace(
        options, first=partitions[0], last=partitions[-1], partitions=list(partitions) if gaps else None
    )


def require_runnable(task: Task, partitions: Sequence[str], options: RunOptions) -> None:
    if options.rebuild and not (task.cumulative or task.by_date):
        raise InputError(
            f"--rebuild is for zippers, extracts and scripts; {task.name} always rebuilds what it runs."
        )
    if options.dry_run and task.reads_target and len(partitions) > _MAX_CHAINED_PREVIEW:
        raise InputError(
            f"{task.name} reads its own target, so a preview can cover only {_MAX_CHAINED_PREVIEW} "
            "partitions."
        )
    if task.cutover and partitions and partitions[-1] < task.cutover:
        raise RefusedError(
            f"{partitions[-1]} is before the cut-over, {task.cutover}, so it is left alone. "
            f"To build it, change cutover in {task.file.origin}."
        )
    others = (*task.copies, *(table.name for table in task.stored_targets[1:]))
    for table in () if options.counts_only else others:
        task.project.require_writable(task.project.connection_name, table)
