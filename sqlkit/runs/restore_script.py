"""What puts back a run's old rows by hand, with no sqlkit."""

import shlex

from sqlkit.engines import Engine
from sqlkit.engines.base import view_statement
from sqlkit.errors import RefusedError
from sqlkit.runs.report import Report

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
