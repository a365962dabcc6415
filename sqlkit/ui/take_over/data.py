"""The dates that the Take over page suggests for a script, whose partitions need not be its dates."""

from dataclasses import dataclass

from sqlkit.api import Workspace
from sqlkit.engines import Engine
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.histories import applied_dates
from sqlkit.runs.freshness.task_states import TaskStates
from sqlkit.tasks import Task
from sqlkit.ui.date_range import DateRange


@dataclass(frozen=True)
class ScriptDates:
    days: DateRange
    """The days that its sources have rows for, from the first that can still be run."""
    starts_empty: bool
    """It is stateful and has no baseline, so a shadow must begin with the first day."""


def script_dates(task: Task, engine: Engine, workspace: Workspace) -> ScriptDates:
    period = task.period
    assert period
    with engine.session():
        tables = TableFingerprints(engine, task.project, workspace.ledger, trust_metadata=True)
        applied, expected = applied_dates(tables, task), TaskStates(task, tables).expected
    if not expected:
        return ScriptDates(DateRange.today(), False)
    first = max(expected[0], task.oldest_date(applied))
    return ScriptDates(
        DateRange(period.start(first), period.end(expected[-1])), task.cumulative and not applied
    )
