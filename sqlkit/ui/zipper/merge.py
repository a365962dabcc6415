"""The Merge changes tab, which merges a range of days of change rows or snapshots into the zipper."""

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import charts, colours, formatting, layout, page_context, url_widgets
from sqlkit.ui.backfill.data import states_version
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import MergeProgress, days_to_merge, source_row_counts

_MAX_DAYS_COUNTED = 90


def show(task: ZipperTask, progress: MergeProgress) -> None:
    state = progress.state
    if progress.has_rows and not state.rule:
        layout.empty_state(
            "Another job built these versions", "Adopt them first. After that, later days can be merged."
        )
        link: dict[str, object] = {"task": task.name, "view": "adopt"}
        layout.page_link("take_over", "Adopt them", link, icon=":material/move_up:")
        return
    in_metastore, source = page_context.partitions(task.source), task.project.stored(task.source).short_name
    days = (
        list(source_row_counts(task, page_context.fetch))
        if in_metastore is None
        else list(filter(task.period.matches, in_metastore))
    )
    if not days and not state.through:
        command = f"sqlkit load {source} FILE"
        if task.snapshots:
            layout.empty_state(
                f"{source} has no snapshots", "For each day, load a snapshot of all keys.", command
            )
        else:
            layout.empty_state(
                f"{source} has no change rows", "Load a full extract, then each day's changes.", command
            )
        layout.import_link(task.source.short_name)
        panel.show(task.target)
        return
    workspace = page_context.workspace()
    due = page_context.cached(
        ("due", states_version([task], workspace)), lambda engine: days_to_merge(task, engine, workspace)
    )
    waiting = [status.partition for status in due]
    start, unit = task.period.start, task.period.unit
    layout.cards(
        [
            layout.Card("Adopted through", str(start(state.adopted_through)))
            if state.adopted_through
            else layout.Card(
                "First snapshot" if task.snapshots else "Full extract",
                str(start(state.full_extract)) if state.full_extract else "Not merged yet",
            ),
            layout.Card("Merged through", str(start(state.through)) if state.through else "Nothing yet"),
            layout.Card("Waiting", pluralize(len(waiting), unit) if waiting else "Nothing"),
            layout.Card("Versions", formatting.number(state.versions)),
        ],
        small=True,
    )
    if to_redo := next((status for status in due if status.state != "missing"), None):
        reason = formatting.page_message(to_redo.reason)
        st.caption(formatting.escape(f"{start(to_redo.partition)} is {to_redo.state}. {reason}"))
    suggested = waiting or [max([*days, state.through or ""])]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = url_widgets.day("From", "from", start(suggested[0]), width=160)
        last = url_widgets.day("To", "to", start(suggested[-1]), width=160)
        panel.preview_button("Preview the merge", task, first, last)
        st.caption("Earlier days that were never merged are merged too.")
    panel.show(task.target, task)
    full_extract = state.full_extract or task.full_extract or ("" if state.adopted_through else min(days))
    after_extract = [day for day in days if day > full_extract or (task.snapshots and day == full_extract)]
    # Counting reads the rows, so on a cluster, or for large snapshots, count only the last days.
    counted = (
        after_extract if in_metastore is None and not task.snapshots else after_extract[-_MAX_DAYS_COUNTED:]
    )
    if counted and (row_counts := source_row_counts(task, page_context.fetch, counted[0])):
        is_all = counted == after_extract
        scope = f"from {start(counted[0])} on" if is_all else f"its last {len(counted)} partitions"
        title = "Rows in each snapshot" if task.snapshots else "Change rows delivered"
        layout.section(title, f"In {source}, {scope}.")
        charts.draw(_row_count_chart(task, row_counts, set(waiting)), title, 220)


def _row_count_chart(task: ZipperTask, counts: dict[str, int], waiting: set[str]) -> go.Figure:
    figure = go.Figure()
    for name, colour, is_merged in (("Merged", colours.GOOD, True), ("Waiting", colours.CAUTION, False)):
        days = [day for day in counts if (day not in waiting) == is_merged]
        # The outline keeps a day visible among thousands.
        marker = {"color": colour, "line": {"color": colour, "width": 0.8}}
        figure.add_bar(
            x=list(map(task.period.start, days)), y=[counts[d] for d in days], name=name, marker=marker
        )
    figure.update_traces(width=0.8 * charts.DAY_MILLISECONDS)
    charts.with_day_ticks(figure, task.period.start(min(counts)), task.period.start(max(counts)))
    return figure.update_layout(showlegend=True, barmode="overlay").update_xaxes(hoverformat="%Y-%m-%d")
