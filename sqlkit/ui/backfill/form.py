"""The form that chooses what to backfill, and the plan that is shown before anything runs."""

from collections.abc import Sequence
from datetime import date, timedelta

import pyarrow as pa
import streamlit as st

from sqlkit.output.text import join_names, pluralize
from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.runs.backfills.selection import TO_DO, states_to_choose
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.runs.records import RunOptions
from sqlkit.sql.periods import Period
from sqlkit.tasks import Task
from sqlkit.tasks.script.config import ScriptConfig
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.view.task import ViewTask
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.backfill.data import format_ranges, planned_partitions, states_version
from sqlkit.ui.runs import panel
from sqlkit.ui.tasks.data import sql_texts

STATE_FILTERS = {
    "all": "Every partition",
    "todo": "Missing, stale or failed",
    "missing": "Missing",
    "stale": "Stale",
    "failed": "Failed",
    "dimension": "Dimension changed",
}
_MAX_REASONS = 500


def choose(task: Task, states: Sequence[PartitionStatus]) -> RunOptions:
    """Show the form and its Preview button, and return what the user chose."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        partitions = _choose_partitions(task.period, states) if task.period else [s.partition for s in states]
        upstream, downstream = choose_directions()
        choice = RunOptions(partitions=partitions, downstream=downstream, upstream=upstream)
        panel.start_button(
            f"Preview {pluralize(len(partitions), task.period.unit)}" if task.period else "Preview",
            lambda workspace: workspace.backfill(
                task.name, partitions, dry_run=True, downstream=downstream, upstream=upstream, wait=False
            ),
            panel.preview_refusal(task, choice) if partitions else "No partition is chosen.",
            depends_on=partitions,
        )
    return choice


def choose_directions() -> tuple[bool, bool]:
    """Return whether to build upstream, and whether to rebuild downstream."""
    upstream = _choose_upstream()
    hint = "Also rebuild the partitions of other tasks that are made from these, in order."
    return upstream, url_widgets.toggle("Downstream too", "downstream", help=hint)


def states_of_filter(name: str) -> list[str]:
    """Return the states that a key of `STATE_FILTERS` chooses. None are listed for every partition."""
    return {"all": [], "todo": list(TO_DO)}.get(name, [name])


def show_first_run(task: Task) -> None:
    """Offer any range of dates when there are no partitions yet, as before an extract's first run."""
    layout.empty_state(
        "No partitions yet",
        "Neither this task nor its sources have any. Load a source, or choose dates to run.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = url_widgets.day("From", "from", date.today() - timedelta(1), resets="run", width=160)
        last = url_widgets.day("To", "to", first, resets="run", width=160)
        upstream = _choose_upstream()
        panel.start_button(
            "Preview the run",
            lambda workspace: workspace.run(
                task.name, start=first, end=last, dry_run=True, upstream=upstream, wait=False
            ),
            panel.write_refusal(*task.targets),
        )
        layout.import_link()
    panel.show(task.target, task)


def show_plan(scope: BackfillScope) -> None:
    """Show the tasks and partitions that the backfill would build, and their SQL."""
    workspace, options, tasks = page_context.workspace(), scope.options, scope.tasks
    plan, notes = {tasks[0].name: options.partitions or []}, list[str]()
    if options.downstream or not scope.is_simple:
        plan, notes = page_context.cached(
            ("plan", *(task.name for task in scope.starts), repr(options), states_version(tasks, workspace)),
            lambda engine: planned_partitions(scope, engine, workspace),
        )
    if not (planned_tasks := [planned for planned in tasks if planned.name in plan]):
        layout.empty_state("Nothing to build", " ".join(notes) or "No partition is in that state.")
        return
    layout.section("What it covers", "A preview builds these in work tables, and publishes nothing.")
    rows = [
        {
            "Task": planned.name,
            "Table": ", ".join(table.short_name for table in planned.stored_targets),
            "Partitions": len(plan[planned.name]),
            "Which": format_ranges(planned, plan[planned.name]),
        }
        for planned in planned_tasks
    ]
    grids.grid(pa.Table.from_pylist(rows))
    if page_context.capabilities().remote and len(planned_tasks) == 1:
        panel.show_estimate(planned_tasks[0], plan[planned_tasks[0].name])
    if replaying := [planned.name for planned in planned_tasks if planned.by_date and planned.cumulative]:
        note = "Dates build on each other in {}. If one changes, the later ones are replayed."
        notes = [*notes, note.format(join_names(replaying, 3))]
    if notes:
        st.caption(formatting.escape("\n".join(notes)))
    box = st.expander("SQL of these tasks", icon=":material/code:", on_change="rerun", key="plan_sql")
    if box.open:
        with box:
            for planned in planned_tasks:
                _show_sql(planned, plan[planned.name])


def show_reasons(states: Sequence[PartitionStatus]) -> None:
    """List the partitions that need work or whose dimension changed, the newest first, with the reasons."""
    listed = [status for status in reversed(states) if status.state != "done" or status.dimension_changed]
    if not listed:
        return
    note = f"The last {_MAX_REASONS} of {len(listed):,}." if len(listed) > _MAX_REASONS else ""
    layout.section("Why", note)
    listed = listed[:_MAX_REASONS]
    rows = [
        {
            "Partition": status.partition or "The whole table",
            "State": status.state.capitalize(),
            "Rows": "" if status.rows is None else f"{status.rows:,}",
            "Reason": formatting.page_message(status.reason),
        }
        for status in listed
    ]
    config = {
        "Rows": st.column_config.TextColumn(alignment="right"),
        "Reason": st.column_config.TextColumn(width="large"),
    }
    marks = [{"State": colours.BY_STATUS[status.state]} for status in listed]
    grids.marked_grid(rows, marks, {}, 6, column_config=config)


def _choose_upstream() -> bool:
    hint = "First build the missing, stale or failed partitions that these read, all the way up."
    return url_widgets.toggle("Upstream first", "upstream", help=hint)


def _choose_partitions(period: Period, states: Sequence[PartitionStatus]) -> list[str]:
    """Return the chosen partitions. The default is all that need work, or the last one if none does."""
    # The switch is further right in the form, so it has not been drawn yet.
    upstream = "upstream" in url_widgets.params()
    needs_work = any(status.matches_filter(states_to_choose(TO_DO, upstream)) for status in states)
    in_url = (url_widgets.params().get(name, "") for name in ("from", "to"))
    known = sorted({*(status.partition for status in states), *filter(period.matches, in_url)})
    width = 170 if period.unit == "hour" else 140
    first = url_widgets.select(
        "From", "from", {p: p for p in known}, known[0 if needs_work else -1], resets="run", width=width
    )
    last = url_widgets.select(
        "To", "to", {p: p for p in known if p >= first}, known[-1], resets="run", width=width
    )
    default = "todo" if needs_work and "from" not in url_widgets.params() else "all"
    only = url_widgets.select("Of these", "only", STATE_FILTERS, default, resets="run", width=215)
    chosen_states = states_to_choose(states_of_filter(only), upstream)
    matching = [status.partition for status in states if status.matches_filter(chosen_states)]
    return [p for p in (known if only == "all" else matching) if first <= p <= last]


def _show_sql(task: Task, partitions: Sequence[str]) -> None:
    st.caption(formatting.escape(task.name))
    if isinstance(task, SelectTask | ViewTask):
        query = task.select_for(partitions)[0] if isinstance(task, SelectTask) else task.select.bind({})
        st.code(page_context.render_sql(task.project.resolve(query)), "sql")
    elif isinstance(task, ScriptConfig):
        for origin, text in sql_texts(task).items():
            st.code(f"-- {origin}\n{text}", "sql", wrap_lines=True)
    else:
        st.markdown(f"The SQL of a {task.kind} is generated; its preview lists every statement.")
