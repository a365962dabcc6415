"""Confirm a preview: publish exactly the rows that it staged, unless it is out of date."""

from collections.abc import Sequence
from functools import partial

from sqlkit.errors import RefusedError
from sqlkit.project import Project
from sqlkit.runs.execution import WRITTEN_MEANWHILE, Execution, project_after
from sqlkit.runs.freshness.builds import has_digest
from sqlkit.runs.freshness.fingerprints import read_history
from sqlkit.runs.records import Run, Step
from sqlkit.runs.table_checks import check_changes
from sqlkit.sql.tables import Table, short_name
from sqlkit.sql.types import type_name
from sqlkit.staging.mapped_writes import written_table
from sqlkit.staging.sources import has_changed
from sqlkit.staging.stage import StagingResult
from sqlkit.tasks import defined_tables

_OUT_OF_DATE = "The preview is out of date: {} changed since. Preview again."


def mark_confirmed(run: Run) -> bool:
    """Turn a preview's record into that of a write. Return False if it was confirmed already."""
    if run.undone_by:
        raise RefusedError(f"Run {run.id} was undone, by run {run.undone_by}. Preview again.")
    if run.options.confirmed:
        return False
    if run.state != "preview":
        raise RefusedError(f"Run {run.id} is not an open preview; it is {run.status}.")
    if run.options.draft:
        raise RefusedError(
            f"Run {run.id} tried a draft, so it cannot be published. Apply the draft, and run it."
        )
    if run.options.counts_only:
        raise RefusedError(
            f"Preview {run.id} only counted its rows, on a read-only connection. Preview again."
        )
    if not run.can_confirm:
        expired = run.outcomes.get("changed") or run.added or run.changed or run.removed
        raise RefusedError(
            f"Preview {run.id} has {'expired. Preview again' if expired else 'nothing to write'}."
        )
    run.update_options(dry_run=False, confirmed=True)
    return True


def confirm_preview(execution: Execution) -> None:
    journal = execution.journal
    steps = [step for step in journal.steps if step.state == "staged"]
    with journal.phase("compare"):
        # `publish_step` compares the first step's targets right after this.
        require_current(execution, steps[1:])
    _require_checks_pass(execution, steps)
    execution.run.done, execution.run.total = 0, sum(len(step.outcomes) for step in steps)
    for step in steps:
        with execution.engine.session():
            execution.publish_step(step, _OUT_OF_DATE if step is steps[0] else WRITTEN_MEANWHILE)
        journal.advance(len(step.outcomes))


def require_current(execution: Execution, steps: Sequence[Step]) -> None:
    """Refuse a preview if its task, its sources, or the targets of `steps` have changed since."""
    execution.signoff_guard.require_not_signed_off(execution.run.target, execution.journal.steps)
    with execution.engine.session():
        if not (changed := _changed_task(execution) or _changed_definitions(execution)):
            helper_tables = [*_helper_tables(execution), *overlaid_helper_tables(execution.project)]
            execution.prepare_tables([], helper_tables)
            changed = _changed_sources(execution) + _changed_histories(execution)
            changed += execution.publisher.find_mismatches("old", steps)
    if changed:
        raise RefusedError(_OUT_OF_DATE.format(", ".join(dict.fromkeys(changed))))


def overlaid_helper_tables(project: Project) -> list[Table]:
    """Return the helper tables of other tasks that the earlier previews of a backfill would write."""
    staged = {name for name, overlay in project.overlays.items() if not overlay.view}
    if staged <= set(map(project.stored_name, project.tables)):
        return []
    return [table for table in defined_tables(project) if table.kept_for and table.name in staged]


def _helper_tables(execution: Execution) -> list[Table]:
    """Return the tables that the run's task keeps beside its target. A preview has not created them."""
    if not execution.run.definition:
        return []
    task = execution.task
    adopted = task.adoption_tables if execution.run.action == "adopt" else []
    return [table for table in (*task.written_tables, *adopted) if table.kept_for]


def _require_checks_pass(execution: Execution, steps: Sequence[Step]) -> None:
    """Run the tables' checks again, since they may have been edited after the preview."""
    project, engine = execution.project, execution.engine
    would_be = partial(project_after, project, steps)
    for step in steps:
        written = {diff.partition for change in step.changes for diff in change.diffs}
        staged = StagingResult(sorted(written), step.changes, divisible=True)
        for result in check_changes(project, engine, staged, would_be, execution.journal.phase):
            if result.stops_run(allow_shrink=True) and written.intersection(result.partitions or written):
                raise RefusedError(
                    f"The preview is out of date: {result.check} blocks it now. Preview again."
                )


def _changed_task(execution: Execution) -> list[str]:
    run = execution.run
    same = not run.definition or has_digest(execution.task, run.definition)
    return [] if same else [f"the files of {run.name}"]


def _changed_definitions(execution: Execution) -> list[str]:
    """Compare the preview's columns with tables/. Without a metastore, a write gives a table its columns."""
    if execution.engine.capabilities.own_metastore:
        return []
    project, changed = execution.project, []
    defined = {project.stored_name(name): table for name, table in project.tables.items()}
    for change in (c for step in execution.journal.steps for c in step.changes if c.name in defined):
        table = written_table(execution.engine, project.mapping(defined[change.name]))
        columns_now = {(column.name.lower(), type_name(column.type)) for column in table.columns}
        if columns_now != {(name.lower(), kind) for name, kind in change.columns}:
            changed.append(f"the columns of {change.table.short_name}")
    return list(dict.fromkeys(changed))


def _changed_histories(execution: Execution) -> list[str]:
    """Return the tables to which a script has applied other dates since the preview."""
    project, ledger = execution.project, execution.journal.ledger
    digests = {item for step in execution.journal.steps for item in step.histories.items()}
    stored = {table.name: table for table in map(project.stored, project.tables.values())} if digests else {}
    return [
        short_name(name)
        for name, (task, digest) in sorted(digests)
        if name not in stored or read_history(ledger, project, stored[name]).digest(task) != digest
    ]


def _changed_sources(execution: Execution) -> list[str]:
    steps = execution.journal.steps
    # If a task reads its own target, each step has read what the steps before it staged.
    chained = execution.run.action == "run" and any(each.reads_target for each in execution.task.versions)
    reads = {(source, n if chained else 0): None for n, step in enumerate(steps) for source in step.sources}
    changed = (
        short_name(source.table)
        for source, earlier in reads
        if has_changed(execution.engine, project_after(execution.project, steps[:earlier]), source)
    )
    return list(dict.fromkeys(changed))
