"""Choose what to backfill, and see what that covers before anything runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.backfills.plan import backfill_tasks
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.tasks import Task
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.view.task import ViewTask
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.backfill.data import planned_partitions, version
from sqlkit.ui.runs import panel

_TO_DO = ("missing", "stale", "failed")
_ONLY = {
    "all": "Every partition",
    "todo": "Missing, stale or failed",
    "missing": "Missing",
    "stale": "Stale",
    "failed": "Failed",
    "dimension": "Dimension changed",
}
_MOST_REASONS = 500


@dataclass(frozen=True)
class Choice:
    partitions: list[str]
    downstream: bool


def choose(task: Task, states: Sequence[PartitionStatus]) -> Choice:
    """At first, all that needs work; if nothing does, the last partition."""
    chosen = [each.partition for each in states]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if task.period:
            needed = any(each.matches_filter(_TO_DO) for each in states)
            given = (url_widgets.params().get(name, "") for name in ("from", "to"))
            known = sorted({*chosen, *filter(task.period.matches, given)})
            options, usual = {p: p for p in known}, known[0 if needed else -1]
            first = url_widgets.select("From", "from", options, usual, resets="run", width=140)
            last = url_widgets.select(
                "To", "to", {p: p for p in known if p >= first}, known[-1], resets="run", width=140
            )
            usual = "todo" if needed and "from" not in url_widgets.params() else "all"
            only = url_widgets.select("Of these", "only", _ONLY, usual, resets="run", width=215)
            among = [e.partition for e in states if e.matches_filter(_TO_DO if only == "todo" else [only])]
            chosen = [p for p in (known if only == "all" else among) if first <= p <= last]
        hint = "Also rebuild the partitions of other tasks that are made from these, in order."
        choice = Choice(chosen, url_widgets.toggle("Downstream too", "downstream", help=hint))
        panel.start_button(
            f"Preview {pluralize(len(chosen), task.period.unit)}" if task.period else "Preview",
            lambda workspace: workspace.backfill(
                task.name, chosen, dry_run=True, downstream=choice.downstream, wait=False
            ),
            panel.write_refusal(task.target) if chosen else "No partition is chosen.",
            depends_on=chosen,
        )
    return choice


def show_first(task: Task) -> None:
    """With no partition to choose from, as before an extract's first run, any dates can be run."""
    layout.empty_state(
        "No partitions yet",
        "Neither this task nor its sources have any. Load a source, or choose dates to run.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = url_widgets.day("From", "from", date.today() - timedelta(1), resets="run", width=160)
        last = url_widgets.day("To", "to", first, resets="run", width=160)
        panel.preview_button("Preview the run", task, first, last)
        layout.import_link()
    panel.show(task.target, task)


def show_plan(task: Task, choice: Choice) -> None:
    if not choice.partitions:
        return
    workspace, tasks = page_context.workspace(), backfill_tasks(task.project, task.name, choice.downstream)
    ahead = {task.name: choice.partitions}
    if choice.downstream:
        ahead = page_context.cached(
            ("plan", *choice.partitions, version(tasks, workspace)),
            lambda engine: planned_partitions(tasks, choice.partitions, engine, workspace),
        )
    planned = [each for each in tasks if each.name in ahead]
    layout.section("What it covers", "A preview builds these beside the tables, and writes nothing.")
    rows = [
        {
            "Task": each.name,
            "Table": each.stored_target.short_name,
            "Partitions": len(ahead[each.name]),
            "Which": _spans(each, ahead[each.name]),
        }
        for each in planned
    ]
    grids.grid(pa.Table.from_pylist(rows))
    box = st.expander("SQL of these tasks", icon=":material/code:", on_change="rerun", key="plan_sql")
    for each in planned if box.open else ():
        box.caption(formatting.escape(each.name))
        if isinstance(each, SelectTask | ViewTask):
            query = (
                each.select_for(ahead[each.name])[0] if isinstance(each, SelectTask) else each.select.bind({})
            )
            box.code(page_context.render_sql(each.project.resolve(query)), "sql")
        else:
            box.markdown(f"The SQL of a {each.kind} is generated; its preview lists every statement.")


def show_reasons(states: Sequence[PartitionStatus]) -> None:
    listed = [each for each in states if each.state != "done" or each.dimension_changed][::-1]
    if not listed:
        return
    cut = f"The last {_MOST_REASONS} of {len(listed):,}." if len(listed) > _MOST_REASONS else ""
    layout.section("Why", cut)
    listed = listed[:_MOST_REASONS]
    rows = [
        {
            "Partition": each.partition or "The whole table",
            "State": each.state.capitalize(),
            "Rows": "" if each.rows is None else f"{each.rows:,}",
            "Reason": formatting.page_message(each.reason),
        }
        for each in listed
    ]
    config = {
        "Rows": st.column_config.TextColumn(alignment="right"),
        "Reason": st.column_config.TextColumn(width="large"),
    }
    grids.marked_grid(
        rows, [{"State": colours.BY_STATUS[e.state]} for e in listed], {}, 6, column_config=config
    )


def _spans(task: Task, partitions: Sequence[str]) -> str:
    if not task.period:
        return "The whole table"
    places = {p: place for place, p in enumerate(task.period.between(partitions[0], partitions[-1]))}
    runs: dict[int, list[str]] = {}
    for number, partition in enumerate(partitions):
        runs.setdefault(places[partition] - number, []).append(partition)
    spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs.values()]
    return ", ".join(spans[:5]) + (", …" if len(spans) > 5 else "")
