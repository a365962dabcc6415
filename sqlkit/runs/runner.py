"""Start, confirm, cancel and undo runs. Each start returns at once; the ledger tells the rest."""

import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

from msgspec.structs import replace

from sqlkit.engines import Engine, MissingError, connect
from sqlkit.engines.landing_table import has_landing_folder, require_landing_table
from sqlkit.errors import InputError, RefusedError
from sqlkit.masking.columns import sensitive_in
from sqlkit.project import Project
from sqlkit.project.locks import try_lock
from sqlkit.project.redaction import MASK
from sqlkit.project.restore_swap import between_restores
from sqlkit.readers import ReadOptions
from sqlkit.runs.backfills.coordinator import BackfillCoordinator
from sqlkit.runs.backfills.journal import journal_of
from sqlkit.runs.backfills.plan import backfill_tasks
from sqlkit.runs.execution import Execution
from sqlkit.runs.freshness.status import STATE_FILTERS
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.loads import Load
from sqlkit.runs.preconditions import admit_confirm, admit_resume, require_runnable, with_range
from sqlkit.runs.records import Run, RunAction, RunOptions, now
from sqlkit.runs.recovery import liveness_lock, recover, tidy_up
from sqlkit.runs.retention import kept_folder, require_undoable
from sqlkit.runs.undo import UndoObstacles, with_undo_refusals
from sqlkit.runs.worker import RunWork, Worker, workers
from sqlkit.sql.tables import Table, full_name
from sqlkit.tasks import Task, ViewTask, read_task, read_zipper
from sqlkit.tasks.base import When
from sqlkit.tasks.zipper.repair import Key, chosen_rows

_RECOVERY_SECONDS = 1.0
_SCOPE = ("first", "last", "files", "keys", "through", "partitions")


class Runner:
    def __init__(self, project: Project, ledger: Ledger, connection: str) -> None:
        self.project, self._ledger, self._connection = project, ledger, connection

    def start_run(
        self,
        task_name: str,
        value: When | None = None,
        first: When | None = None,
        last: When | None = None,
        *,
        dry_run: bool = False,
        allow_shrink: bool = False,
        rebuild: bool = False,
        downstream: bool = False,
        only: Collection[str] = (),
    ) -> int:
        task = read_task(self.project, task_name)
        flags = RunOptions(dry_run=dry_run, allow_shrink=allow_shrink, rebuild=rebuild)
        whole = only and (value, first, last) == (None, None, None)
        partitions = None if whole else task.partitions(value, first, last)
        if partitions and not (downstream or only):
            return self.start_partitions(task.name, partitions, flags)
        return self.start_backfill(task.name, partitions, replace(flags, downstream=downstream), only)

    def start_partitions(
        self, task_name: str, partitions: Sequence[str], flags: RunOptions, part_of: int | None = None
    ) -> int:
        task = read_task(self.project, task_name)
        require_runnable(task, partitions, flags)
        work = partial(Execution.run_task, task=task, partitions=partitions)
        parameters = with_range(flags, task, partitions)
        return self._start_task("run", task, parameters, work, total=len(partitions), part_of=part_of)

    def start_backfill(
        self,
        task_name: str,
        partitions: Sequence[str] | None,
        flags: RunOptions,
        only: Collection[str] = (),
    ) -> int:
        """With `only`, of `partitions` or else of all, just those in one of these states."""
        only = [choice.strip().lower() for choice in only]
        for choice in set(only).difference(STATE_FILTERS):
            raise InputError(f"'{choice}' is no state to choose by; there are {', '.join(STATE_FILTERS)}.")
        task, *others = backfill_tasks(self.project, task_name, flags.downstream)
        require_runnable(task, [] if only else partitions or [], flags)
        for other in (other for other in others if not isinstance(other, ViewTask)):
            for table in (other.stored_target.name, *other.copies):
                self.project.require_writable(self._connection, table)
        parameters = with_range(replace(flags, only=only), task, partitions or [])
        return self._start(
            "backfill", task.name, task.stored_target.name, parameters, self._build, is_parent=True
        )

    def start_resume(self, run_id: int) -> int:
        """Carry on with what a run or a backfill left undone. One undo then covers both."""
        self.project.require_operator()
        recover(self.project, self._ledger)
        run = self._own(run_id)
        if run.part_of or run.is_parent:
            return self._reopen(run.part_of or run.id, admit_resume, self._build)
        admit_resume(run)

        def take_in(backfill: Run) -> None:
            if (again := self._ledger.get(run_id)).part_of:
                raise RefusedError(f"Run {run_id} is being resumed already, as run {again.part_of}.")
            again.part_of, backfill.pinned = backfill.id, again.pinned
            self._ledger.save(backfill)
            self._ledger.save(again)

        return self._start(
            "backfill", run.name, run.target, run.options, self._build, also=take_in, is_parent=True
        )

    def with_project(self, project: Project) -> "Runner":
        return Runner(project, self._ledger, self._connection)

    def start_shadow(
        self, task_name: str, value: When | None = None, first: When | None = None, last: When | None = None
    ) -> int:
        task = read_task(self.project, task_name)
        partitions = task.partitions(value, first, last)
        self.project.require_work_database()
        work = partial(Execution.run_task, task=task, partitions=partitions)
        engine = connect(self.project, self._connection, writing=True)
        parameters = RunOptions(first=partitions[0], last=partitions[-1])
        return self._start_task("shadow", task, parameters, work, engine=engine, total=len(partitions))

    def start_adopt(self, task_name: str, through: When | None = None, *, dry_run: bool = False) -> int:
        task = read_task(self.project, task_name)
        if task.period and through is None:
            raise InputError(f"Say through which {task.period.unit} {task.name} is built.")
        [last] = task.partitions(through, None, None)
        # For the other kinds only the ledger is written.
        engine = None if task.cumulative else connect(self.project, self._connection)
        parameters = RunOptions(through=last, dry_run=dry_run)
        return self._start_task("adopt", task, parameters, lambda e: e.adopt(task, last), engine=engine)

    def start_repair(
        self, task_name: str, keys: Sequence[Key] = (), *, dry_run: bool = False, allow_shrink: bool = False
    ) -> int:
        task = read_zipper(self.project, task_name)
        chosen_rows(task, keys)
        hidden = sensitive_in(self.project, task.target) if keys else []
        shown = [[MASK if n in hidden else v for n, v in zip(task.key, key, strict=True)] for key in keys]
        parameters = RunOptions(keys=shown, dry_run=dry_run, allow_shrink=allow_shrink)
        return self._start_task("repair", task, parameters, lambda e: e.repair(task, keys))

    def start_load(
        self,
        table_name: str,
        paths: Sequence[Path],
        options: ReadOptions | None = None,
        *,
        append: bool = False,
        dry_run: bool = False,
        allow_shrink: bool = False,
    ) -> int:
        if not paths:
            raise InputError("Name at least one file to load.")
        for path in paths:
            if not path.is_file():
                raise InputError(f"{path} is {'not a file' if path.exists() else 'not there'}.")
        places = [path.resolve() for path in paths]
        if twice := next((path for path, uses in Counter(places).items() if uses > 1), None):
            raise InputError(f"{twice.name} is named twice, which would double its rows.")
        load = Load(self._loadable(table_name), paths, options or ReadOptions(), append)
        parameters = RunOptions(
            files=[path.name for path in paths],
            partition=dict(load.options.partition),
            append=append,
            dry_run=dry_run,
            allow_shrink=allow_shrink,
        )
        table = self.project.stored(load.table)
        return self._start(
            "load",
            table.short_name,
            table.name,
            parameters,
            lambda e: e.load(load),
            total=len(paths),
        )

    def start_write(self, table: Table, work: RunWork, parameters: RunOptions) -> int:
        """For a statement of a script."""
        return self._start("write", table.short_name, table.name, parameters, work)

    def start_upload(
        self,
        table_name: str,
        files: Sequence[tuple[str, BinaryIO]],
        options: ReadOptions | None = None,
        *,
        append: bool = False,
        dry_run: bool = False,
        allow_shrink: bool = False,
    ) -> int:
        """Load files that exist only in memory. Of a name, only the part after any folder counts."""
        table = self._loadable(table_name)
        names = [PureWindowsPath(name).name for name, _ in files]
        if not names or any(name in ("", "..") or "\0" in name for name in names):
            raise InputError("Choose at least one file, each with a name of its own.")

        def work(execution: Execution) -> None:
            folder = kept_folder(self.project, execution.run.id) / "upload"
            paths = [folder / str(number) / name for number, name in enumerate(names)]
            try:
                for path, (_, content) in zip(paths, files, strict=True):
                    path.parent.mkdir(parents=True)
                    content.seek(0)
                    with path.open("wb") as saved:
                        shutil.copyfileobj(content, saved)
                execution.load(Load(table, paths, options or ReadOptions(), append))
            finally:
                shutil.rmtree(folder, ignore_errors=True)

        stored = self.project.stored(table)
        parameters = RunOptions(files=names, append=append, dry_run=dry_run, allow_shrink=allow_shrink)
        return self._start("load", stored.short_name, stored.name, parameters, work, total=len(names))

    def start_undo(self, run_id: int | None = None, part_of: int | None = None) -> int:
        recover(self.project, self._ledger)
        if run_id is not None:
            run = self._own(run_id)
        elif not self.project.connection(self._connection).embedded:
            raise InputError("On a cluster, say which run to undo; `sqlkit runs` lists them.")
        elif standing := self._ledger.writes_in_effect(self._connection, limit=1):
            run = standing[0]
        else:
            raise RefusedError("There is nothing to undo.")
        require_undoable(run, self._ledger)
        parameters = RunOptions(**{name: getattr(run.options, name) for name in _SCOPE})

        def work(execution: Execution) -> None:
            # Looked for only now, in the table's turn.
            UndoObstacles(self._ledger).require_none(self._ledger.get(run.id))
            (BackfillCoordinator(self, execution) if run.is_parent else execution).undo()

        facts = {"undoes": run.id, "is_parent": run.is_parent, "part_of": part_of}
        return self._start("undo", run.name, run.target, parameters, work, None, None, **facts)

    def start_confirm(self, run_id: int, part_of: int | None = None) -> int:
        """Publish a preview. Confirming it again makes no second run."""
        run = self._own(run_id)
        if run.part_of != part_of:
            raise RefusedError(f"Run {run_id} is part of run {run.part_of}; confirm that one.")
        work: RunWork = (
            (lambda execution: BackfillCoordinator(self, execution).confirm())
            if run.is_parent
            else Execution.confirm
        )
        return self._reopen(run_id, admit_confirm, work)

    def discard(self, run_id: int) -> None:
        """Give up a preview."""
        self.project.require_operator()
        with self._ledger.transaction():
            run = self._ledger.get(run_id)
            if run.state == "preview":
                journal_of(self._ledger, run, self.project.settings).finish(
                    "discarded", "The preview was discarded."
                )
        tidy_up(self.project, self._ledger, run.connection)

    def cancel(self, run_id: int) -> None:
        self.project.require_operator()
        self._ledger.request_cancel(run_id)

    def recover(self) -> None:
        recover(self.project, self._ledger)

    def recover_in_background(self) -> None:
        """For a page, which cannot wait for a cluster's repair, nor for one that is down."""
        if self._ledger.unfinished():
            thread = threading.Thread(target=self.recover, name="sqlkit recovery", daemon=False)
            thread.start()
            thread.join(_RECOVERY_SECONDS)

    def wait(self, run_id: int, seconds: float | None = None) -> Run:
        """The run once it has ended, or as it stands after `seconds`."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        for worker in workers():
            if (worker.root, worker.run_id) == (self.project.root, run_id):
                worker.join(seconds)
        while (run := self._ledger.get(run_id)).active and time.monotonic() < deadline:
            time.sleep(0.1)
            self.recover()
        return with_undo_refusals([run], self._ledger)[0]

    def _build(self, execution: Execution) -> None:
        BackfillCoordinator(self, execution).build()

    def _reopen(self, run_id: int, admit: Callable[[Run], bool], work: RunWork) -> int:
        """Set an ended run to work again, unless `admit` finds that this was done already."""
        engine = self._writer(self._own(run_id).target)
        alive = liveness_lock(self.project, run_id)
        while not self._own(run_id).active and not try_lock(alive, 0.05):
            pass
        try:
            with between_restores(self.project.root), self._ledger.transaction():
                run = self._ledger.get(run_id)
                if not admit(run):
                    alive.release(force=True)
                    return run_id
                run.state, run.message, run.finished, run.done = "waiting", "", None, 0
                run.resumed = now()
                run.update_options(continued_by="" if self.project.user == run.user else self.project.user)
                self._ledger.clear_cancel(run_id)
                self._ledger.save(run)
        except BaseException:
            alive.release(force=True)
            raise
        Worker(self.project, self._ledger, engine, run, alive, work).start()
        return run_id

    def _loadable(self, name: str) -> Table:
        table = self._known(name)
        in_folder = table.external and self.project.embedded
        if in_folder and not self.project.in_landing(self.project.landing_folder(table)):
            raise RefusedError(f"{table.short_name} reads a folder outside landing/, which is never written.")
        # Said first: no setting of `writable` would help.
        if table.external and not (engine := connect(self.project, self._connection)).embedded:
            with engine.session():
                engine.prepare(stored := self.project.stored(table))
                if has_landing_folder(table) or not stored.overwritable:
                    require_landing_table(engine.describe(stored.name))
        return table

    def _known(self, name: str) -> Table:
        """A table of the workspace, or else a writable one that only the cluster's metastore defines."""
        try:
            return self.project.table(name)
        except InputError:
            settings, database = self.project.connection(self._connection), full_name(name).split(".")[0]
            if (
                settings.embedded
                or not settings.may_write(name)
                or database == settings.work_database.lower()
            ):
                raise
            with suppress(MissingError):
                return connect(self.project, self._connection).describe(name)
            raise

    def _writer(self, target: str) -> Engine:
        self.project.require_writable(self._connection, target)
        return connect(self.project, self._connection, writing=True)

    def _own(self, run_id: int) -> Run:
        run = self._ledger.get(run_id)
        if run.connection != self._connection:
            raise InputError(f"Run {run_id} was on the connection {run.connection}; choose it with -c.")
        return run

    def _start_task(
        self, action: RunAction, task: Task, parameters: RunOptions, work: RunWork, **more: Any
    ) -> int:
        facts = {"cumulative": task.cumulative, "definition": task.digest, **more}
        return self._start(action, task.name, task.stored_target.name, parameters, work, **facts)

    def _start(
        self,
        action: RunAction,
        name: str,
        target: str,
        parameters: RunOptions,
        work: RunWork,
        engine: Engine | None = None,
        also: Callable[[Run], None] | None = None,
        **fields: Any,
    ) -> int:
        self.project.require_operator()
        engine = engine or self._writer(target)
        engine.require_known_format()
        given = parameters.as_parameters()
        with _freed_on_failure() as locks, between_restores(self.project.root), self._ledger.transaction():
            run = self._ledger.add(
                lambda run_id: Run(
                    run_id,
                    action,
                    name,
                    target,
                    self._connection,
                    self.project.user,
                    given,
                    now(),
                    "waiting",
                    **fields,
                )
            )
            if run.part_of and self._ledger.get(run.part_of).pinned:
                run.pinned = True
                self._ledger.save(run)
            if also:
                also(run)
            # Taken before anyone can see the run, or it would look crashed.
            alive = liveness_lock(self.project, run.id)
            locks.enter_context(alive)
        Worker(self.project, self._ledger, engine, run, alive, work).start()
        return run.id


@contextmanager
def _freed_on_failure() -> Iterator[ExitStack]:
    """A run that the ledger could not record leaves its id, and so its lock, to the next one."""
    with ExitStack() as locks:
        yield locks
        locks.pop_all()
