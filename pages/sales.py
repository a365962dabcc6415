"""A rollup: its measures by group and date, its wide table, and rebuilding days."""

from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import page_context, task_pages, url_widgets
from sqlkit.ui.rollup import damage, overview, rebuild, selection, wide_table
from sqlkit.ui.rollup.data.metrics import Metrics

task = task_pages.choose_task("Sales metrics", RollupTask)
task_pages.require_visible_columns(task)
metrics = Metrics(task, page_context.fetch)
if extent := metrics.extent(page_context.partitions(task.target)):
    chosen = selection.choose(metrics, extent)
    damage.show(metrics, chosen.span)
    view, tab = url_widgets.tabs(
        "view", {"overview": "Overview", "table": "Wide table", "rebuild": "Rebuild"}
    )
    with tab:
        if view == "overview":
            overview.show(metrics, chosen)
        elif view == "table":
            wide_table.show(metrics, chosen)
        else:
            rebuild.show(task, chosen.span)
else:
    rebuild.show_first(task)
