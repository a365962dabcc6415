"""What stands in the way of a run's undo, as far as the ledger knows."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sqlkit.engines import Engine
from sqlkit.engines.base import view_statement
from sqlkit.errors import RefusedError
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, Step
from sqlkit.runs.report import Report
from sqlkit.runs.retention import require_undoable
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Change


def with_undo_refusals(runs: Iterable[Run], ledger: Ledger) -> list[Run]:
    """Copies for readers, in which `can_undo` also knows of later runs and of sign-offs."""
    obstacles = UndoObstacles(ledger)
    return [replace(run, undo_refusal=obstacles.refusal(run)) if run.can_undo else run for run in runs]


class UndoObstacles:
    """Reads each run's steps once. A write from outside sqlkit is seen only by the undo itself."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._steps: dict[int, list[Step]] = {}
        self._keeping: list[Run] | None = None

    def refusal(self, run: Run) -> str:
        try:
            require_undoable(run, self._ledger)
            self.require_none(run)
        except RefusedError as error:
            return str(error)
        return ""

    def require_none(self, run: Run) -> None:
        parts = [part for part in self._ledger.parts(run.id) if part.is_in_effect] if run.is_parent else [run]
        along = {part.id for part in parts}
        for part in reversed(parts):
            require_undoable(part, self._ledger, along)
            SignoffGuard(self._ledger, part.connection).require_not_signed_off(
                part.target, self._published(part)
            )
            for later in (later for later in self._later(part) if later.id not in along):
                for name in _written_over(self._published(part), self._published(later)):
                    whole = f", a part of run {later.part_of}" if later.part_of else ""
                    raise RefusedError(
                        f"Run {run.id} cannot be undone: {name} changed since, in run {later.id}{whole}, "
                        f"and that change would be erased. Undo run {later.id} first."
                    )

    def _later(self, run: Run) -> list[Run]:
        """The latest first. A run can write a table that is not its target: a copy."""
        if self._keeping is None:
            self._keeping = [
                each for each in self._ledger.runs_with_rows() if each.is_in_effect and not each.is_parent
            ]
        same = self._ledger.writes_in_effect(run.connection, run.target, run.write_order)
        others = (
            each
            for each in self._keeping
            if each.connection == run.connection
            and each.write_order > run.write_order
            and each.target != run.target
        )
        return sorted([*same, *others], key=lambda each: -each.write_order)

    def _published(self, run: Run) -> list[Step]:
        if run.id not in self._steps:
            self._steps[run.id] = [step for step in self._ledger.steps(run.id) if step.state == "published"]
        return self._steps[run.id]


def _written_over(earlier: Sequence[Step], later: Sequence[Step]) -> Iterator[str]:
    """The tables, files and views in which `later` replaced some of what `earlier` wrote."""
    for ours in earlier:
        for theirs in later:
            for change in ours.changes:
                for other in (other for other in theirs.changes if other.name == change.name):
                    if _overlap(change.slice, other.slice):
                        yield short_name(change.name)
                    elif not _keeps_columns(change, other):
                        yield f"the columns of {short_name(change.name)}"
            if ours.files and theirs.files:
                yield from sorted({f.path for f in ours.files} & {f.path for f in theirs.files})
            yield from (short_name(v.name) for v in ours.views if any(v.name == o.name for o in theirs.views))


def _keeps_columns(earlier: Change, later: Change) -> bool:
    """Whether the later rows have the earlier ones' types, with at most some columns more or fewer."""
    ours, theirs = ({(name.lower(), kind) for name, kind in each.columns} for each in (earlier, later))
    return ours <= theirs or theirs <= ours


def _overlap(earlier: Slice, later: Slice) -> bool:
    """Keys are listed in the warehouse, so only the undo itself can tell whether they were touched."""
    if not earlier.columns or (not later.columns and not earlier.keys):
        return True
    if earlier.partitions is None or later.partitions is None:
        return False
    depth = min(len(earlier.columns), len(later.columns))
    return not {p[:depth] for p in earlier.partitions}.isdisjoint(p[:depth] for p in later.partitions)


_WARNING = "Unlike `sqlkit undo`, this does not look for later changes: it erases them."


def restore_script(report: Report, engine: Engine) -> str:
    if parts := [part for part in reversed(report.parts) if part.run.write_order]:
        return "\n".join(restore_script(part, engine) for part in parts if not part.run.undone_by)
    run, steps = report.run, [step for step in report.steps if step.state in ("published", "disturbed")]
    if not steps:
        raise RefusedError(f"Run {run.id} wrote nothing, so there is nothing to restore.")
    if not run.keeps_rows:
        raise RefusedError(f"The old rows of run {run.id} are no longer kept.")
    notes = [f"Puts back what {run.short_target} held before run {run.id}.", _WARNING]
    if not run.pinned:
        notes.append(f"The old rows are kept until {run.expires:%Y-%m-%d}; `sqlkit pin {run.id}` keeps them.")
    if files := [file for step in steps for file in step.files]:
        commands = (["cp", file.old, file.path] if file.old else ["rm", file.path] for file in files)
        notes += ["In the workspace's folder:", *map(shlex.join, commands)]
    replacements = [change.reversed().replacement() for step in reversed(steps) for change in step.changes]
    statements = engine.replace_sql(replacements) if replacements else []
    views = (view.reversed() for step in steps for view in step.views)
    statements += [engine.render(view_statement(view.name, view.query)) for view in views]
    comments = (f"-- {line}" for note in notes for line in note.splitlines())
    return "\n".join([*comments, *(f"{statement};" for statement in statements), ""])
