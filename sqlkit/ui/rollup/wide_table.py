"""The rollup's own rows."""

from sqlkit.ui import formatting, grids
from sqlkit.ui.rollup.data.metrics import Metrics
from sqlkit.ui.rollup.selection import Selection


def show(metrics: Metrics, chosen: Selection) -> None:
    table, span = metrics.task.target, chosen.span
    drill = ("unknown" if member is None else member for member in chosen.within)
    file_name = formatting.file_name(table.short_name, chosen.group, *drill, span.first, span.last)
    rows = metrics.wide_rows(chosen.group, chosen.within, span)
    grids.query_grid(rows, formatting.column_labels(table), file_name, amounts=metrics.task.measures)
