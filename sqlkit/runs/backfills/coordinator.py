"""Start a backfill's runs one after another, on the backfill's own worker."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlkit.errors import CancelledError, EngineError, RefusedError
from sqlkit.project import Project
from sqlkit.runs.backfills.plan import BackfillPlan, backfill_tasks
from sqlkit.runs.execution import Execution, project_after
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.freshness.inputs import lineage_of, view_tasks_read_by
from sqlkit.runs.freshness.status import states_without_upstream
from sqlkit.runs.journal import Journal
from sqlkit.runs.publish import Publisher
from sqlkit.runs.records import Run, RunOptions, Step
from sqlkit.runs.retention import require_undoable
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import view_mark
from sqlkit.tasks import Task, ViewTask

if TYPE_CHECKING:
    from sqlkit.runs.runner import Runner

_POLL_SECONDS = 0.1


class BackfillCoordinator:
    def __init__(self, runner: Runner, execution: Execution) -> None:
        self._runner, self._project = runner, runner.project
        self._engine, self._journal, self._run = execution.engine, execution.journal, execution.run
        self._ledger = self._journal.ledger
        self._downstream = self._run.options.downstream

    def build(self) -> None:
        """Run or preview all that is left; the runs that it has led before count as done."""
        run = self._run
        tasks = self._tasks()
        with self._journal.phase("planning"):
            plan = BackfillPlan(tasks, self._asked(tasks[0]), self._downstream, self._engine, self._ledger)
            self._require_current_views(tasks)
            for part in filter(_counts, self._ledger.parts(run.id)):
                for task in (task for task in tasks if task.name == part.name):
                    self._settle(plan, task, part)
        for task in tasks:
            with self._engine.session():
                plan.note_versions(task)
                ready, ahead = plan.ready(task), plan.remaining()
                plan.notes += self._lagging(task, ready, tasks) if ready and task is not tasks[0] else []
            if ready:
                run.total = run.done + sum(map(len, ahead.values()))
                self._settle(plan, task, self._start(task, ready, tasks))
        waiting = [f"{len(left):,} of {name}" for name, left in plan.remaining().items() if name != run.name]
        notes = [
            *plan.notes,
            *([f"Partitions that are still to do: {', '.join(waiting)}."] if waiting else []),
        ]
        self._journal.save(Step(1, notes=notes))

    def confirm(self) -> None:
        """Nothing is published unless every run's preview still holds."""
        parts = [part for part in self._ledger.parts(self._run.id) if part.state == "preview"]
        tasks = self._tasks()
        with self._journal.phase("looking for later changes"):
            for number, part in enumerate(parts):
                # A lone run looks for itself.
                if len(parts) > 1 or not part.can_confirm:
                    project = self._after(parts[:number], tasks)
                    Execution(project, self._engine, self._journal_of(part)).require_current()
        self._run.total = sum(part.total for part in parts)
        for part in parts:
            if not part.can_confirm:
                part.update_options(dry_run=False)
                self._journal_of(part).finish("done")
                self._journal.advance(part.total)
                continue
            ended = self._follow(self._runner.start_confirm(part.id, self._run.id))
            # What follows was staged on top of these rows.
            if ended.outcomes.get("changed") != part.outcomes.get("changed"):
                raise RefusedError(ended.problem)

    def undo(self) -> None:
        """Nothing is put back unless all of it can be."""
        parts = [part for part in reversed(self._ledger.parts(self._run.undoes or 0)) if part.is_in_effect]
        with self._journal.phase("looking for later changes"), self._engine.session():
            if changed := self._changed_since(parts):
                raise RefusedError(
                    f"Run {self._run.undoes} cannot be undone: {', '.join(changed)} changed since, and that "
                    "change would be erased. If a later run made it, undo that run first."
                )
        self._run.total = len(parts)
        for part in parts:
            if not self._follow(self._runner.start_undo(part.id, self._run.id)).ok:
                return

    def _tasks(self) -> list[Task]:
        """Its runs carry on under the names that their tasks have now."""
        for run in (self._run, *self._ledger.parts(self._run.id)):
            if (name := current_task_name(self._project, run)) != run.name:
                run.name = name
                self._ledger.save(run)
        return backfill_tasks(self._project, self._run.name, self._downstream)

    def _asked(self, task: Task) -> list[str]:
        options, asked = self._run.options, self._run.partitions(task.period)
        if options.only and options.partitions is None:
            states = states_without_upstream(task, self._engine, self._ledger, asked)
            asked = [each.partition for each in states if each.matches_filter(options.only)]
            self._run.update_options(partitions=asked)
            if asked:
                self._run.update_options(first=asked[0], last=asked[-1])
            self._journal.save()
        return asked

    def _start(self, task: Task, partitions: Sequence[str], tasks: Sequence[Task]) -> Run:
        self._engine.stop_if_cancelled()
        given = self._run.options
        rebuild = given.rebuild and task is tasks[0]
        flags = RunOptions(dry_run=given.dry_run, allow_shrink=given.allow_shrink, rebuild=rebuild)
        runner = self._runner.with_project(self._after(self._ledger.parts(self._run.id), tasks))
        return self._follow(runner.start_partitions(task.name, partitions, flags, self._run.id))

    def _follow(self, part_id: int) -> Run:
        run, done_before = self._run, self._run.done
        while (part := self._runner.wait(part_id, _POLL_SECONDS)).active:
            if self._engine.cancelled:
                self._runner.cancel(part_id)
            run.phase, run.done = f"{part.name}: {part.activity}", done_before + part.done
            self._journal.show_progress()
        self._runner.wait(part_id)
        run.done = done_before + part.total
        if part.state == "cancelled":
            raise CancelledError("Cancelled.")
        if part.state == "unknown":
            raise EngineError(f"{part.name}: {part.message}")
        return part

    def _settle(self, plan: BackfillPlan, task: Task, part: Run) -> None:
        with self._engine.session():
            outcomes = (outcome for step in self._ledger.steps(part.id) for outcome in step.outcomes)
            plan.settle(task, outcomes, self._after(self._ledger.parts(self._run.id), plan.tasks))

    def _require_current_views(self, tasks: Sequence[Task]) -> None:
        """Their SQL decides which partitions are touched, and what a preview shows."""
        for name, view in (item for task in tasks[1:] for item in view_tasks_read_by(task).items()):
            stored = view_mark(self._engine.view_text(name))
            unknown = stored == "" and not self._run.options.dry_run
            if view.name != self._run.name and not view.has_view_mark(stored or "") and not unknown:
                raise RefusedError(
                    f"The view {short_name(name)} is not as its task has it. Run {view.name} first."
                )

    def _lagging(self, task: Task, partitions: Sequence[str], tasks: Sequence[Task]) -> list[str]:
        """Notes on the other tasks that these partitions are made from, where they are not done."""
        lineage, notes = lineage_of(task.project), []
        for name in sorted(set(lineage.upstream[task.name]).difference(each.name for each in tasks)):
            if task.period and lineage.tasks[name].period == task.period:
                states = states_without_upstream(
                    lineage.tasks[name], self._engine, self._ledger, partitions, count_rows=False
                )
                if behind := [each for each in states if each.state != "done"]:
                    more = f" and {len(behind) - 1:,} more" * (len(behind) > 1)
                    first = behind[0]
                    notes.append(
                        f"{task.name} also reads {name}, which is {first.state} in {first.partition}{more}."
                    )
        return notes

    def _after(self, parts: Iterable[Run], tasks: Sequence[Task]) -> Project:
        """The workspace, with its tables and views as these previews would leave them."""
        steps = [step for part in parts if part.state == "preview" for step in self._ledger.steps(part.id)]
        project = project_after(self._project, steps)
        for task in tasks if steps else ():
            if isinstance(task, ViewTask):
                view = Overlay(project.resolve(task.select.bind({})), view=True)
                project = project.with_overlays({**project.overlays, task.target.name: view})
        return project

    def _changed_since(self, parts: Sequence[Run]) -> list[str]:
        """`parts` come newest first. What a newer one wrote over can be compared only in its turn."""
        publisher, ids = Publisher(self._engine, self._project.root), {part.id for part in parts}
        steps: list[Step] = []
        covered: set[tuple[str, str]] = set()
        for part in parts:
            require_undoable(part, self._ledger, along=ids)
            published = [step for step in self._ledger.steps(part.id) if step.state == "published"]
            SignoffGuard(self._ledger, part.connection).require_not_signed_off(part.target, published)
            changed = (o.partition for step in published for o in step.outcomes if o.status == "changed")
            written = {(part.target, "" if part.cumulative else partition) for partition in changed}
            steps += published if covered.isdisjoint(written) else []
            covered |= written
        return publisher.not_holding("new", steps) if len(parts) > 1 else []

    def _journal_of(self, part: Run) -> Journal:
        return Journal(self._ledger, part, self._project.settings)


def _counts(part: Run) -> bool:
    """What a preview found holds only if it was published."""
    was_preview = part.options.dry_run or part.options.confirmed
    return not part.undone_by and (bool(part.write_order) or not was_preview)
