"""Run the parts of a backfill one after another, from the backfill's own worker."""

from collections.abc import Iterable, Sequence

from sqlkit.errors import CancelledError, EngineError, RefusedError
from sqlkit.project import Project
from sqlkit.runs.backfills.plan import BackfillPlan, backfill_tasks
from sqlkit.runs.execution import Execution, project_after
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.freshness.inputs import lineage_of, view_tasks_read_by
from sqlkit.runs.freshness.status import states_without_upstream
from sqlkit.runs.journal import Journal
from sqlkit.runs.launcher import Launcher
from sqlkit.runs.previews import confirm_preview, mark_confirmed, require_current
from sqlkit.runs.publish import Publisher
from sqlkit.runs.records import Run, RunOptions, Step
from sqlkit.runs.recovery import recover
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.runs.undo import require_undoable, undo_run
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import view_mark
from sqlkit.tasks import Task

_POLL_SECONDS = 0.1


class BackfillCoordinator:
    """Does the work of a parent run: it starts one part per task, and waits for it.

    Each part is an ordinary run with its own worker, so it takes the ordinary write path.
    """

    def __init__(self, execution: Execution) -> None:
        self._project = execution.project
        self._engine, self._journal, self._run = execution.engine, execution.journal, execution.run
        self._ledger = self._journal.ledger
        self._launcher = Launcher(self._project, self._ledger, self._run.connection)
        self._downstream = self._run.options.downstream

    def build(self) -> None:
        """Run or preview all that is left. On a resume, the work of earlier parts counts as done."""
        run = self._run
        tasks = self._tasks()
        with self._journal.phase("planning"):
            plan = BackfillPlan(
                tasks, self._requested_partitions(tasks[0]), self._downstream, self._engine, self._ledger
            )
            self._require_current_views(tasks)
            for part in filter(_counts_as_done, self._ledger.parts(run.id)):
                for task in (task for task in tasks if task.name == part.name):
                    self._update_plan(plan, task, part)
        for task in tasks:
            with self._engine.session():
                plan.record_versions(task)
                ready, remaining = plan.ready(task), plan.remaining()
                if ready and task is not tasks[0]:
                    plan.notes += self._notes_on_other_sources(task, ready, tasks)
            if ready:
                run.total = run.done + sum(map(len, remaining.values()))
                self._update_plan(plan, task, self._run_part(task, ready, tasks))
        waiting = [f"{len(left):,} of {name}" for name, left in plan.remaining().items() if name != run.name]
        if waiting:
            plan.notes.append(f"Partitions that are still to do: {', '.join(waiting)}.")
        self._journal.save(Step(1, notes=plan.notes))

    def confirm(self) -> None:
        """Publish the parts' previews, but only if every one of them is still current."""
        parts = [part for part in self._ledger.parts(self._run.id) if part.state == "preview"]
        tasks = self._tasks()
        with self._journal.phase("checking for later changes"):
            for number, part in enumerate(parts):
                # A single part checks itself when it is confirmed.
                if len(parts) > 1 or not part.can_confirm:
                    project = self._project_after(parts[:number], tasks)
                    execution = Execution(project, self._engine, self._journal_of(part))
                    require_current(execution, execution.journal.steps)
        self._run.total = sum(part.total for part in parts)
        for part in parts:
            if not part.can_confirm:
                part.update_options(dry_run=False)
                self._journal_of(part).finish("done")
                self._journal.advance(part.total)
                continue
            ended = self._wait_for_part(self._launcher.restart(part.id, mark_confirmed, confirm_preview))
            # The later parts were staged on top of these rows, so all of them must have been published.
            if ended.outcomes.get("changed") != part.outcomes.get("changed"):
                raise RefusedError(ended.problem)

    def undo(self) -> None:
        """Undo the parts, the latest first, but only if every one of them can be undone."""
        parts = [part for part in reversed(self._ledger.parts(self._run.undoes or 0)) if part.is_in_effect]
        with self._journal.phase("checking for later changes"), self._engine.session():
            if changed := self._changed_since(parts):
                raise RefusedError(
                    f"Run {self._run.undoes} cannot be undone: {', '.join(changed)} changed since, and that "
                    "change would be erased. If a later run made it, undo that run first."
                )
        self._run.total = len(parts)
        for part in parts:
            recover(self._project, self._ledger)
            undo_id = self._launcher.start_undo(self._ledger.get(part.id), undo_run, part_of=self._run.id)
            if not self._wait_for_part(undo_id).ok:
                return

    def _tasks(self) -> list[Task]:
        """Return the backfill's tasks, after updating its records for any task that was renamed."""
        for run in (self._run, *self._ledger.parts(self._run.id)):
            if (name := current_task_name(self._project, run)) != run.name:
                run.name = name
                self._ledger.save(run)
        return backfill_tasks(self._project, self._run.name, self._downstream)

    def _requested_partitions(self, task: Task) -> list[str]:
        options, requested = self._run.options, self._run.partitions(task.period)
        if options.only and options.partitions is None:
            states = states_without_upstream(task, self._engine, self._ledger, requested)
            requested = [status.partition for status in states if status.matches_filter(options.only)]
            self._run.update_options(partitions=requested)
            if requested:
                self._run.update_options(first=requested[0], last=requested[-1])
            self._journal.save()
        return requested

    def _run_part(self, task: Task, partitions: Sequence[str], tasks: Sequence[Task]) -> Run:
        self._engine.stop_if_cancelled()
        parent = self._run.options
        rebuild = parent.rebuild and task is tasks[0]
        options = RunOptions(dry_run=parent.dry_run, allow_shrink=parent.allow_shrink, rebuild=rebuild)
        project = self._project_after(self._ledger.parts(self._run.id), tasks)
        launcher = Launcher(project, self._ledger, self._run.connection)
        return self._wait_for_part(launcher.start_partitions(task.name, partitions, options, self._run.id))

    def _wait_for_part(self, part_id: int) -> Run:
        run, done_before = self._run, self._run.done
        while (part := self._launcher.wait(part_id, _POLL_SECONDS)).active:
            if self._engine.cancelled:
                self._ledger.request_cancel(part_id)
            run.phase, run.done = f"{part.name}: {part.activity}", done_before + part.done
            self._journal.show_progress()
        self._launcher.wait(part_id)
        run.done = done_before + part.total
        if part.state == "cancelled":
            raise CancelledError("Cancelled.")
        if part.state == "unknown":
            raise EngineError(f"{part.name}: {part.message}")
        return part

    def _update_plan(self, plan: BackfillPlan, task: Task, part: Run) -> None:
        with self._engine.session():
            outcomes = (outcome for step in self._ledger.steps(part.id) for outcome in step.outcomes)
            plan.record_outcomes(
                task, outcomes, self._project_after(self._ledger.parts(self._run.id), plan.tasks)
            )

    def _require_current_views(self, tasks: Sequence[Task]) -> None:
        """Refuse an outdated view. Its SQL decides the affected partitions, and what a preview shows."""
        for name, view in (item for task in tasks[1:] for item in view_tasks_read_by(task).items()):
            stored = view_mark(self._engine.view_text(name))
            unknown = stored == "" and not self._run.options.dry_run
            if view.name != self._run.name and not view.has_view_mark(stored or "") and not unknown:
                raise RefusedError(
                    f"The view {short_name(name)} differs from its task's SQL. Run {view.name} first."
                )

    def _notes_on_other_sources(
        self, task: Task, partitions: Sequence[str], tasks: Sequence[Task]
    ) -> list[str]:
        """Return a note on each task outside the backfill that these partitions read, if it is not done."""
        lineage, notes = lineage_of(task.project), []
        for name in sorted(set(lineage.upstream[task.name]).difference(each.name for each in tasks)):
            if task.period and lineage.tasks[name].period == task.period:
                states = states_without_upstream(
                    lineage.tasks[name], self._engine, self._ledger, partitions, count_rows=False
                )
                if not_done := [status for status in states if status.state != "done"]:
                    others = f" and {len(not_done) - 1:,} more" * (len(not_done) > 1)
                    first = not_done[0]
                    notes.append(
                        f"{task.name} also reads {name}, which is {first.state} in {first.partition}{others}."
                    )
        return notes

    def _project_after(self, parts: Iterable[Run], tasks: Sequence[Task]) -> Project:
        """Return the project with its tables and views as the previews among `parts` would leave them."""
        steps = [step for part in parts if part.state == "preview" for step in self._ledger.steps(part.id)]
        project = project_after(self._project, steps)
        for task in tasks if steps else ():
            if task.is_view:
                view = Overlay(project.resolve(task.select_for([""])[0]), view=True)
                project = project.with_overlays({**project.overlays, task.target.name: view})
        return project

    def _changed_since(self, parts: Sequence[Run]) -> list[str]:
        """Return what has changed since `parts`, which come newest first, were published.

        A part that a newer one overwrote can be compared only later, when it is undone itself.
        """
        publisher, ids = Publisher(self._engine, self._project.root), {part.id for part in parts}
        steps: list[Step] = []
        covered: set[tuple[str, str]] = set()
        for part in parts:
            require_undoable(part, self._ledger, undone_together=ids)
            published = self._ledger.published_steps(part.id)
            SignoffGuard(self._ledger, part.connection).require_not_signed_off(part.target, published)
            changed = (o.partition for step in published for o in step.outcomes if o.status == "changed")
            written = {(part.target, "" if part.cumulative else partition) for partition in changed}
            steps += published if covered.isdisjoint(written) else []
            covered |= written
        return publisher.find_mismatches("new", steps) if len(parts) > 1 else []

    def _journal_of(self, part: Run) -> Journal:
        return Journal(self._ledger, part, self._project.settings)


def _counts_as_done(part: Run) -> bool:
    """Return whether a part's outcomes still hold. Those of a preview do only if it was published."""
    was_preview = part.options.dry_run or part.options.confirmed
    return not part.undone_by and (bool(part.write_order) or not was_preview)
