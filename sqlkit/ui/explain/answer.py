"""An explanation on the page: the sentence, the waterfall, the path, the repair and the source rows."""

from html import escape

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import format_number, format_percent, join_with_and, pluralize
from sqlkit.qa.explain.explainer import MAX_ROWS
from sqlkit.qa.explain.explanation import (
    Explanation,
    Origin,
    describe_peers,
    dimension_label,
    figure_label,
    format_sample,
    format_where,
)
from sqlkit.qa.explain.figures import Measured
from sqlkit.qa.explain.trail import Stop
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context
from sqlkit.ui.runs import panel


def show(explanation: Explanation) -> None:
    top, origin = explanation.top, explanation.origin
    st.html(f'<p class="sk-answer">{escape(explanation.sentence)}</p>')
    if not top.peers:
        return
    usual = format_sample(top.peers[0]) if explanation.is_against else describe_peers(top)
    st.caption(formatting.escape(" ".join([f"Compared with {usual}.", *explanation.notes])))
    left, right = st.columns([1, 1], gap="medium")
    with left:
        _show_waterfall(explanation)
    with right:
        _show_path(explanation)
    if origin:
        _show_repair(explanation, origin)
        _show_rows(explanation, origin)


def _show_waterfall(explanation: Explanation) -> None:
    top, parts = explanation.top, explanation.breakdown
    by = " and ".join(dimension_label(parts[0], name) for name in parts[0].where) if parts else ""
    layout.section("Which rows", by and f"The change, by {by}")
    # A segment that was measured upstream has that table's units, so only its share carries over.
    changes = [part.share * top.change for part in parts]
    names = [*map(explanation.label, parts), "All others" if parts else "Change"]
    changes.append(top.change - sum(changes))
    start = format_sample(top.peers[0]) if explanation.is_against else "Usual"
    names = [start, *names, format_sample(top.figure.samples[0])]
    texts = [f"{'−' if change < 0 else '+'}{format_number(abs(change))}" for change in changes]
    bars = go.Waterfall(
        orientation="h",
        y=list(range(len(names))),
        x=[top.usual, *changes, 0],
        measure=["absolute", *["relative"] * len(changes), "total"],
        text=[format_number(top.usual), *texts, format_number(top.value)],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
        increasing_marker_color=colours.SERIES[1],
        decreasing_marker_color=colours.SERIES[2],
        totals_marker_color=colours.MAIN,
        connector_line={"color": colours.NEUTRAL, "width": 1},
    )
    ends = [0, top.usual, *(top.usual + sum(changes[: n + 1]) for n in range(len(changes)))]
    margin = (max(ends) - min(ends)) * 0.2 or 1
    figure = go.Figure(bars).update_xaxes(
        visible=False,
        range=[min(ends) - margin * (min(ends[1:]) < margin and min(changes) < 0), max(ends) + margin],
    )
    ticks = [charts.label(name, 30) for name in names]
    figure.update_yaxes(
        tickvals=list(range(len(names))), ticktext=ticks, autorange="reversed", showgrid=False, zeroline=False
    )
    charts.draw(figure, "Waterfall", 36 * len(names) + 10)
    others = [segment for segment in explanation.segments if segment not in parts]
    if others:
        also = "; ".join(f"{format_where(other.where)}, {format_percent(other.share)}" for other in others)
        st.caption(formatting.escape(f"Seen another way: {also}."))


def _show_path(explanation: Explanation) -> None:
    layout.section("Which table", "Upstream, for as long as the figure is odd" if explanation.origin else "")
    stops = [_stop_html(stop, explanation) for stop in explanation.path]
    st.html(f'<ol class="sk-trail">{"".join(stops)}</ol>')
    if cleared := [
        f"{each.figure.table.name.partition('.')[2]} ({_ratio(each)})" for each in explanation.cleared
    ]:
        st.caption(formatting.escape(f"Its sources do not have this change: {join_with_and(cleared)}."))


def _stop_html(stop: Stop, explanation: Explanation) -> str:
    whole, figure = stop.whole, stop.whole.figure
    is_origin = explanation.origin and stop is explanation.path[-1]
    table = figure.table.short_name
    name = f"{table}.{figure.column}" if figure.column else f"Rows of {table}"
    tag = f' <span class="sk-tag" style="--tone: {colours.CAUTION}">Origin</span>' if is_origin else ""
    lines = [f"{format_number(whole.value)} against {format_number(whole.usual)}, {_ratio(whole)}"]
    if stop.part:
        lines.append(
            f"in the segment {format_number(stop.part.value)} against {format_number(stop.part.usual)}"
        )
    if figure.samples[0] != explanation.top.figure.samples[0]:
        lines.append(format_sample(figure.samples[0]))
    return f'<li><b>{escape(name)}</b>{tag}<br><span class="sk-muted">{escape(" · ".join(lines))}</span></li>'


def _ratio(measured: Measured) -> str:
    return f"× {measured.value / measured.usual:,.2f}" if measured.usual else "usually 0"


def _show_repair(explanation: Explanation, origin: Origin) -> None:
    table, run = origin.figure.table, origin.run
    layout.section("Repair", "If the figure is wrong. A real event leaves the same trail.")
    # Rebuild the origin if a task builds it, and otherwise the first table that reads it.
    rebuilt = explanation.path[-1] if origin.task else next(iter(explanation.path[-2:-1]), None)
    task = page_context.snapshot().task(origin.task) if origin.task else explanation.path[-1].task
    sample = rebuilt.whole.figure.samples[0] if rebuilt else ()
    partitions = [p for p in sample if task and task.period and task.period.is_dated(p)]
    if run:
        about = f"{run.action.capitalize()} {run.name}, {run.scope}".strip(", ")
        st.caption(
            formatting.escape(f"Run {run.id}: {about}, by {run.who}, at {formatting.timestamp(run.started)}.")
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        if run:
            whole = page_context.snapshot().get_run(run.part_of or run.id)
            label = f"Open run {whole.id}" + " to undo it" * whole.can_undo
            layout.page_link("runs", label, {"run": whole.id}, icon=":material/undo:")
        if not origin.task:
            layout.import_link(table.short_name)
        if task and partitions:
            scope = partitions[0] if len(partitions) == 1 else pluralize(len(partitions), "partition")
            panel.start_button(
                formatting.escape(f"Preview rebuilding {scope} from {task.name} on"),
                lambda workspace: workspace.backfill(
                    task.name, partitions, dry_run=True, downstream=True, wait=False
                ),
                panel.write_refusal(task.target),
                depends_on=(task.name, partitions),
            )
    if origin.task:
        advice = f"If a rebuild changes nothing, the cause is in the SQL of {origin.task} or in its sources."
    else:
        advice = f"{'Undo the run or load' if run else 'Load'} corrected rows. Then rebuild what reads them."
    st.caption(formatting.escape(advice))
    if task:
        panel.show(task.target, task)


def _show_rows(explanation: Explanation, origin: Origin) -> None:
    rows, figure = explanation.rows, origin.figure
    title = f"Rows of {figure.table.short_name} in {origin.partition}"
    focus = "Those of the segment. " if explanation.path[-1].part else ""
    if not rows:
        layout.section(title, f"{focus}There are none.")
        return
    count = f"The first {MAX_ROWS}" if rows.num_rows > MAX_ROWS else f"All {rows.num_rows}"
    order = f", the largest {figure_label(figure)} first" if figure.aggregate == "sum" else ""
    layout.section(title, f"{focus}{count}{order}.")
    grids.rows_grid(rows.slice(0, MAX_ROWS), max_rows=8, amounts=[figure.column or ""])
