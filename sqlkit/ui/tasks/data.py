"""What the Tasks page says of a task: its runs, its usual duration, its state, and the text of its files."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from sqlkit.api import Workspace
from sqlkit.runs.records import Run
from sqlkit.runs.report import Report, difference, format_total, relative_change
from sqlkit.sql.scripts.hive_settings import without_secrets
from sqlkit.sql.tables import short_name
from sqlkit.tasks import Task
from sqlkit.tasks.script.config import ScriptConfig

_MAX_RUNS = 200
_USUAL_OF = 20


def runs_of(workspace: Workspace, task: Task, limit: int = _MAX_RUNS) -> list[Run]:
    """Return a task's runs and previews, the newest first. Those inside a backfill count one by one."""
    runs = workspace.ledger.newest(limit, task.stored_target.name, workspace.connection)
    # A name that no task has is from before a rename.
    others = task.project.task_folders.keys() - {task.name}
    return [run for run in runs if run.action == "run" and run.name not in others]


def last_run(runs: Iterable[Run]) -> Run | None:
    """Return the newest run that is not a preview."""
    return next((run for run in runs if not run.options.dry_run), None)


def completed(runs: Iterable[Run]) -> list[Run]:
    """Return the runs that did all their work. A preview, or a run that stopped early, is shorter."""
    return [run for run in runs if run.state == "done"]


def usual_seconds(runs: Iterable[Run]) -> float | None:
    seconds = [run.seconds for run in completed(runs)][:_USUAL_OF]
    return median(seconds) if seconds else None


def describe_states(counts: Mapping[str, int]) -> str:
    """Return "2 stale, 1 missing", or "Done" if every partition is."""
    open_counts = [f"{count:,} {state}" for state, count in counts.items() if state != "done"]
    return ", ".join(open_counts) or ("Done" if counts else "No partitions")


def matches(task: Task, search: str) -> bool:
    """Return whether each word is in the task's name, kind, label, description or tables."""
    tables = [*(table.short_name for table in task.stored_targets), *map(short_name, task.source_names)]
    return has_words([task.name, task.kind, task.spec.label, task.spec.description, *tables], search)


def has_words(texts: Sequence[str | None], search: str) -> bool:
    joined = " ".join(filter(None, texts)).casefold()
    return all(word in joined for word in search.casefold().split())


def sql_texts(task: Task) -> dict[str, str]:
    """Return the SQL that the task's author wrote, by file. A zipper's and an extract's is generated."""
    if isinstance(task, ScriptConfig):
        files = (variant.analysis.file for variant in (task, task.first_load) if variant)
        return {file.origin: without_secrets(file.text) for file in files}
    return {task.select.origin: task.select.text} if task.select else {}


def trial_totals(report: Report) -> list[dict[str, str]]:
    """Return each total that a backfill changes, in every table."""
    return [
        {
            "Table": table,
            "Measure": name,
            "Before": format_total(before),
            "After": format_total(after),
            "Difference": format_total(difference(before, after), "+"),
            "Change": relative_change(before, after),
        }
        for part in report.parts
        for table, of_table in part.by_table.items()
        for name, (before, after) in of_table.totals.items()
        if before != after
    ]
