"""Run the parts of a backfill one after another, from the backfill's own worker."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sqlkit.errors import CancelledError, EngineError, RefusedError
from sqlkit.output.text import join_with_and
from sqlkit.project import Project
from sqlkit.runs.backfills.plan import BackfillPlan
from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.runs.backfills.selection import PartitionSelector
from sqlkit.runs.execution import Execution, project_after
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.freshness.inputs import lineage_of, view_tasks_read_by
from sqlkit.runs.freshness.status import states_without_upstream
from sqlkit.runs.journal import Journal
from sqlkit.runs.launcher import Launcher
from sqlkit.runs.previews import confirm_preview, mark_confirmed, require_current
from sqlkit.runs.publish import Publisher
from sqlkit.runs.records import Run, RunOptions, Selection, Step
from sqlkit.runs.recovery import recover
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.runs.undo import require_undoable, undo_run, with_present_columns
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import view_mark
from sqlkit.staging.known_facts import KnownFacts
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
        self._launcher = Launcher(self._project, self._ledger, self._run.connection, self._engine)
        self._overlays: dict[tuple[int, ...], Mapping[str, Overlay]] = {}
        """The staged rows of previews, by the ids of the parts that write one table."""

    def build(self) -> None:
        """Run or preview all that is left. On a resume, the work of earlier parts counts as done."""
        run, scope = self._run, self._scope()
        with self._journal.phase("planning"):
            plan = self._plan(scope)
            for part in filter(_counts_as_done, self._ledger.parts(run.id)):
                for task in (task for task in scope.tasks if task.name == part.name):
                    self._update_plan(plan, task, part)
        ended = []
        for task, ready in plan.parts():
            with self._engine.session():
                run.total = run.done + sum(map(len, plan.remaining().values()))
                if not (scope.is_simple and task in scope.starts):
                    plan.notes += self._notes_on_other_sources(task, ready, scope.tasks)
            ended.append(self._run_part(task, ready, scope))
            self._update_plan(plan, task, ended[-1])
        # The outcomes of a simple backfill's own task say what is left of it.
        waiting = {n: left for n, left in plan.remaining().items() if not (scope.is_simple and n == run.name)}
        if waiting:
            counts = ", ".join(f"{len(left):,} of {name}" for name, left in waiting.items())
            plan.notes.append(f"Partitions that are still to do: {counts}.")
        self._journal.save(replace(self._journal.steps[0], notes=plan.notes))
        gaps = [f"{name} in {min(left)}" for name, left in plan.incomplete.items() if left]
        if waiting and gaps and all(part.ok for part in ended):
            raise RefusedError(
                f"Held back {join_with_and(list(waiting))}, since a failed firing has left "
                f"{join_with_and(gaps)} incomplete. Repair that, and resume this run."
            )

    def confirm(self) -> None:
        """Publish the parts' previews, but only if every one of them is still current."""
        parts = [part for part in self._ledger.parts(self._run.id) if part.state == "preview"]
        tasks = self._scope().tasks
        self._require_writable(part for part in parts if part.can_confirm)
        with self._journal.phase("checking for later changes"):
            for number, part in enumerate(parts):
                # A single part checks itself when it is confirmed.
                if len(parts) > 1 or not part.can_confirm:
                    project = self._project_after(parts[:number], tasks, part.name)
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
            if not ended.write_order or ended.outcomes.get("changed") != part.outcomes.get("changed"):
                raise RefusedError(ended.problem)

    def undo(self) -> None:
        """Undo the parts, the latest first, but only if every one of them can be undone."""
        parts = [part for part in reversed(self._ledger.parts(self._run.undoes or 0)) if part.is_in_effect]
        self._require_writable(parts)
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

    def _scope(self) -> BackfillScope:
        """Return the backfill's tasks, after updating its records for any task that was renamed."""
        backfill = self._run
        for run in (backfill, *self._ledger.parts(backfill.id)):
            if run.target and (name := current_task_name(self._project, run)) != run.name:
                run.name = name
                self._ledger.save(run)
        names = {}
        for selection in self._stored_selections():
            recorded = replace(backfill, name=selection.task, target=selection.target)
            names[recorded.name] = selection.task = current_task_name(self._project, recorded)
        if tasks := [names.get(name, name) for name in backfill.options.tasks]:
            backfill.update_options(tasks=tasks)
        return BackfillScope(self._project, backfill.name, backfill.options)

    def _stored_selections(self) -> list[Selection]:
        return self._journal.steps[0].selections if self._journal.steps else []

    def _plan(self, scope: BackfillScope) -> BackfillPlan:
        """Choose the partitions, or on a resume take those chosen before. Refuse what cannot be built."""
        with self._engine.session():
            selector = PartitionSelector(scope, self._engine, self._ledger)
            selections = self._stored_selections() or self._select(selector)
            chosen = {each.task: each.partitions for each in selections if each.partitions}
            if scope.is_simple:
                self._require_current_views(scope.tasks[1:], [self._run.name])
            else:
                scope.require_runnable(chosen)
                self._require_current_views(scope.reached_from(chosen), chosen)
            return BackfillPlan(scope.tasks, selections, self._engine, self._ledger, selector.incomplete())

    def _select(self, selector: PartitionSelector) -> list[Selection]:
        run, selections = self._run, selector.select()
        if run.target and run.options.only and run.options.partitions is None:
            [chosen] = (each.partitions for each in selections if each.task == run.name)
            run.update_options(partitions=chosen)
            if chosen:
                run.update_options(first=chosen[0], last=chosen[-1])
        step = Step(1, selections=selections)
        # A backfill from before selections were stored has a step already, with only its notes.
        self._journal.steps = [step]
        self._journal.save(step)
        return selections

    def _run_part(self, task: Task, partitions: Sequence[str], scope: BackfillScope) -> Run:
        self._engine.stop_if_cancelled()
        parent, rebuild = self._run.options, scope.rebuilds(task)
        options = RunOptions(dry_run=parent.dry_run, allow_shrink=parent.allow_shrink, rebuild=rebuild)
        project = self._project_after(self._ledger.parts(self._run.id), scope.tasks, task.name)
        launcher = Launcher(project, self._ledger, self._run.connection, self._engine)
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

    def _require_writable(self, parts: Iterable[Run]) -> None:
        for table in (table for part in parts for table in part.targets):
            self._project.require_writable(self._run.connection, table)

    def _require_current_views(self, readers: Sequence[Task], to_build: Collection[str]) -> None:
        """Refuse an outdated view. Its SQL decides the affected partitions, and what a preview shows."""
        for name, view in dict(item for task in readers for item in view_tasks_read_by(task).items()).items():
            stored = view_mark(self._engine.view_text(name))
            unknown = stored == "" and not self._run.options.dry_run
            if view.name not in to_build and not view.has_view_mark(stored or "") and not unknown:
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

    def _project_after(self, parts: Iterable[Run], tasks: Sequence[Task], building: str = "") -> Project:
        """Return the project with its tables and views as the previews among `parts` would leave them.

        The view of the task `building` stays as it is stored, since that task compares its rows with it.
        """
        by_target: dict[str, list[int]] = {}
        for part in (part for part in parts if part.state == "preview"):
            for table in part.targets:
                by_target.setdefault(table, []).append(part.id)
        if not by_target:
            return self._project
        overlays: dict[str, Overlay] = {}
        for ids in dict.fromkeys(map(tuple, by_target.values())):
            if ids not in self._overlays:
                steps = [step for part_id in ids for step in self._ledger.steps(part_id)]
                self._overlays[ids] = project_after(self._project, steps).overlays
            overlays |= {n: o for n, o in self._overlays[ids].items() if tuple(by_target.get(n, ids)) == ids}
        project = self._project.with_overlays(overlays)
        for task in tasks:
            if task.is_view and task.name != building:
                view = Overlay(project.resolve(task.select_for([""])[0]), view=True)
                project = project.with_overlays({**project.overlays, task.target.name: view})
        return project

    def _changed_since(self, parts: Sequence[Run]) -> list[str]:
        """Return what has changed since `parts`, which come newest first, were published.

        A part that a newer one overwrote can be compared only later, when it is undone itself.
        """
        publisher = Publisher(self._engine, self._project.root, KnownFacts(self._engine, self._ledger))
        ids = {part.id for part in parts}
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
        return (
            publisher.find_mismatches("new", with_present_columns(self._engine, steps))
            if len(parts) > 1
            else []
        )

    def _journal_of(self, part: Run) -> Journal:
        return Journal(self._ledger, part, self._project.settings)


def _counts_as_done(part: Run) -> bool:
    """Return whether a part's outcomes still hold. Those of a preview do only if it was published."""
    was_preview = part.options.dry_run or part.options.confirmed
    return not part.undone_by and (bool(part.write_order) or not was_preview)
