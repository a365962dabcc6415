"""The Diff page's queries: the runs that can be compared, and the cached background jobs of a comparison."""

from collections.abc import Hashable

import pyarrow as pa

from sqlkit.api import Workspace
from sqlkit.diff.comparison import MAX_ROWS, Comparison, DiffRequest
from sqlkit.diff.display import cells_table, format_rows
from sqlkit.diff.result import Effect, RowDiff
from sqlkit.diff.sides import DiffEngines
from sqlkit.runs.records import Run
from sqlkit.ui.jobs import Job, QueryCache
from sqlkit.ui.runs.data import recent_runs

_MAX_RUNS = 200
_SHOWN_ROWS = 100
_KEEP_SECONDS = 600
# A comparison may hold the rows of both sides, so only a few are kept.
_comparisons = QueryCache(max_entries=4)
_row_lists = QueryCache(max_entries=32)


def comparable_runs(workspace: Workspace) -> list[Run]:
    """Return the recent runs that changed rows and whose old rows are still kept."""
    return [
        run
        for run in recent_runs(workspace, _MAX_RUNS)
        if (run.added or run.changed or run.removed) and run.keeps_rows and not run.is_parent
        if workspace.report(run.id).has_rows
    ]


def start_comparison(workspace: Workspace, request: DiffRequest, key: Hashable) -> Job[Comparison]:
    return _comparisons.start(
        key, DiffEngines, lambda engines: workspace.compare(request, engines), _KEEP_SECONDS
    )


def start_row_list(
    comparison: Comparison, key: Hashable, effect: Effect | None, column: str | None
) -> Job[list[RowDiff]]:
    """Return the job that fetches the first rows that differ. `key` is the key of the comparison."""
    return _row_lists.start(
        (key, comparison.made_at, effect, column),
        DiffEngines,
        lambda engines: comparison.rows(engines, _SHOWN_ROWS, effect, column),
        _KEEP_SECONDS,
    )


def differing_cells(comparison: Comparison, effect: Effect | None, column: str | None) -> pa.Table:
    """Return the cells of the rows that differ, for a download."""
    rows = comparison.rows(DiffEngines(), MAX_ROWS, effect, column)
    return cells_table(format_rows(comparison.result, rows))


def clear_cache() -> None:
    _comparisons.clear()
    _row_lists.clear()
