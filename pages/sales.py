"""A rollup: its measures by group and date, its wide table, and rebuilding days."""

from sqlkit.browse.metrics import Metrics
from sqlkit.browse.visible import require_page
from sqlkit.tasks import RollupTask
from sqlkit.ui import choices, layout, visit
from sqlkit.ui.sales import damage, overview, rebuild, selection, wide_table

task = layout.task_header("Sales metrics", RollupTask)
require_page(task)
metrics = Metrics(task, visit.ask)
if extent := metrics.extent(visit.partitions(task.target)):
    chosen = selection.choose(metrics, extent)
    damage.show(metrics, chosen.span)
    view, tab = choices.tabs("view", {"overview": "Overview", "table": "Wide table", "rebuild": "Rebuild"})
    with tab:
        if view == "overview":
            overview.show(metrics, chosen)
        elif view == "table":
            wide_table.show(metrics, chosen)
        else:
            rebuild.show(task, chosen.span)
else:
    rebuild.show_first(task)
