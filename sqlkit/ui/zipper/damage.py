"""A damaged history: a warning, its picture, and the repair."""

from datetime import date, timedelta

import msgspec
import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.sql import build
from sqlkit.tasks.zipper.repair import damaged_keys
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import (
    DAMAGE_LABELS,
    DAMAGED,
    Version,
    count_damage,
    format_end,
)


def warn(task: ZipperTask) -> None:
    if count := count_damage(task, page_context.fetch)[DAMAGED]:
        st.warning(
            f"The history of {pluralize(count, 'key')} is damaged, so a headcount may take someone twice "
            "or miss them. **Repair** lists them.",
            icon=":material/warning:",
        )


def show(task: ZipperTask) -> None:
    found = count_damage(task, page_context.fetch)
    if not found[DAMAGED]:
        panel.show(task.target, task)
        gaps = "" if task.snapshots else ", gaps"
        layout.empty_state(
            "No damage", f"No key has doubled rows, empty versions, overlaps{gaps} or several open rows."
        )
        return
    names = {**DAMAGE_LABELS, "open_rows": "Several open rows"}
    counts = ((name, found[fault]) for fault, name in names.items())
    layout.cards((layout.Card(name, pluralize(count, "key")) for name, count in counts if count), small=True)
    query = damaged_keys(task)
    texts = [build.named(build.text(build.column(name)), name) for name in task.key]
    listed = page_context.fetch(build.select(texts, query.limit(grids.SHOWN_ROWS))).to_pylist()
    keys = sorted(tuple(row.values()) for row in listed if None not in row.values())
    with st.container(horizontal=True, vertical_alignment="bottom"):
        by_text = {msgspec.json.encode(key).decode(): key for key in keys}
        options = {text: " / ".join(key) for text, key in by_text.items()}
        named = url_widgets.multiselect_repeated(
            "Keys", "keys", options, placeholder="All damaged keys", width=420
        )
        chosen = [by_text[text] for text in named]
        panel.start_button(
            "Preview the repair",
            lambda workspace: workspace.repair(task.name, chosen, dry_run=True, wait=False),
            panel.write_refusal(task.target),
        )
        st.caption("What cannot be decided is left as it is, and stays in this list.")
    panel.show(task.target, task)
    layout.section("Damaged keys", "How many of each; one open row is right.")
    labels = {**formatting.column_labels(task.target), **DAMAGE_LABELS}
    grids.query_grid(query, labels, f"{task.stored_target.short_name}_damage")


def timeline(task: ZipperTask, versions: list[Version], day: date, last_day: date) -> go.Figure:
    """A lane per stored row, since rows that overlap would hide each other."""
    first = min(min(version.start, version.end or version.start) for version in versions)
    latest = max(last_day, *(max(version.start, version.end or version.start) for version in versions))
    room = max((latest - first) / 12, timedelta(1))
    spans = [sorted([version.start, version.end or latest + room]) for version in versions]
    tones = [colours.BAD if version.problems else colours.MAIN for version in versions]
    bars = go.Bar(
        base=[start.isoformat() for start, _ in spans],
        x=[max((end - start).days, room.days / 20) * charts.DAY_MILLISECONDS for start, end in spans],
        y=list(range(len(versions))),
        orientation="h",
        marker={"color": [colours.tint(tone, 0.35) for tone in tones], "line": {"color": tones, "width": 1}},
        hovertext=[", ".join(version.problems) or "Sound" for version in versions],
        hoverinfo="text",
    )
    figure = go.Figure(bars).update_layout(showlegend=False)
    figure.add_vline(day.isoformat(), line={"color": colours.NEUTRAL, "dash": "dot", "width": 2})
    figure.update_xaxes(type="date", range=[first.isoformat(), (latest + room).isoformat()], showgrid=True)
    names = [f"{version.start} until {format_end(task, version.end)}" for version in versions]
    figure.update_yaxes(tickvals=bars.y, ticktext=names, autorange="reversed", showgrid=False, zeroline=False)
    return charts.with_day_ticks(figure, first, latest + room)
