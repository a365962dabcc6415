"""A rollup's members side by side: their ranking, their trends together, and the pivot by period."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.output import exports
from sqlkit.output.text import pluralize
from sqlkit.staging.totals import Number
from sqlkit.ui import charts, colours, formatting, grids, layout, url_state, url_widgets
from sqlkit.ui.rollup import display, lines
from sqlkit.ui.rollup.data import Bucket, Member, RollupMetrics
from sqlkit.ui.rollup.figures import Change, Figures
from sqlkit.ui.rollup.lines import Figure, format_value
from sqlkit.ui.rollup.selection import Selection, as_json, choose_grain, go_to, group_label

MAX_BARS = 10
_MAX_MEMBERS = 500
_DEFAULT_TRENDS = 5
_MAX_PERIODS, _MAX_CELLS, _MAX_SHADED_CELLS = 400, 40_000, 8_000
_RISE, _FALL = colours.MAIN, colours.SERIES[3]


def show_ranking(metrics: RollupMetrics, chosen: Selection, figures: Figures) -> None:
    """Show the top members as bars, on the Overview tab."""
    heading = st.container(horizontal=True, vertical_alignment="center")
    with heading:
        layout.section(
            f"Top by {group_label(metrics, chosen.group).lower()}",
            "Daily mean" * (chosen.measure in figures.means),
        )
        by_change, ranked = _rank(chosen, figures, _MAX_MEMBERS)
    members = [member for member, _ in ranked[:_MAX_MEMBERS]]

    def drill(index: int | None) -> None:
        if index is not None:
            go_to(metrics.child(chosen.group) or chosen.group, members[index].path)

    top = ranked[:MAX_BARS]
    values = [change.amount if by_change else member.value for member, change in top]
    texts = [_format_change(change) if by_change else format_value(member.value) for member, change in top]
    bar_colours = []
    for member, value in zip(members, values, strict=False):
        colour = _FALL if by_change and float(value or 0) < 0 else _RISE
        is_chosen = member.path[: len(chosen.within)] == chosen.within
        bar_colours.append(colour if is_chosen else colours.tint(colour, 0.35))
    chart = charts.ranking([m.name for m, _ in top], [float(v or 0) for v in values], texts, bar_colours)
    if by_change:
        low, high = chart.layout.xaxis.range
        chart.update_xaxes(range=[low, max(high + (high - low) * 0.2, -low * 1.1)])
    charts.draw(chart, "Top members", 250, drill)
    names = [member.name for member in members]
    key = url_state.bind("drill", None, drill, names)
    st.selectbox(
        "Drill into",
        range(len(names)),
        None,
        names.__getitem__,
        key,
        placeholder="Drill into…",
        label_visibility="collapsed",
    )
    _note_members(chosen, figures, by_change)


def show_trends(metrics: RollupMetrics, chosen: Selection) -> None:
    figures = Figures(metrics, chosen.group, _parent(metrics, chosen), chosen.spans, [chosen.measure])
    if not display.has_rows(figures, chosen.span):
        return
    measure, label = chosen.measure, display.measure_label(figures, chosen.measure)
    top, chart_box = st.container(horizontal=True, vertical_alignment="center"), st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.section(
            f"Every {group_label(metrics, chosen.group).lower()}"
            if metrics.task.groups[chosen.group]
            else "Total",
            f"Against {chosen.against.name}.",
        )
        _, ranked = _rank(chosen, figures)
    by_id = {as_json(member.path): member for member, _ in ranked}
    offered = [*list(by_id)[:_MAX_MEMBERS], *(id for id in url_widgets.param_values("member") if id in by_id)]
    with top:
        layout.section(f"{label} over time")
        ids = url_widgets.multiselect_repeated(
            "Members",
            "member",
            {id: by_id[id].name for id in offered},
            placeholder=f"The top {min(_DEFAULT_TRENDS, len(by_id))}; choose others…",
            label_visibility="collapsed",
            width=480,
        )
        periods = figures.buckets(chosen.span, choose_grain(chosen.span, max_days=45))
    if len(ids) > len(colours.SERIES):
        chart_box.caption(f"The chart shows the first {len(colours.SERIES)}.")
    drilled = [id for id, member in by_id.items() if member.path == chosen.within]
    ids = ids[: len(colours.SERIES)] or list(dict.fromkeys([*drilled, *by_id]))[:_DEFAULT_TRENDS]
    with chart_box:
        charts.draw(
            _trends_chart(chosen, figures, [by_id[id] for id in ids], periods),
            "Trends",
            270,
            lines.open_lines,
        )
    shown = ranked[: grids.SHOWN_ROWS]
    whole = (figures.over([chosen.span])[0] or {}).get(measure)
    columns = {
        "member": pa.array([member.name for member, _ in shown], pa.string()),
        "now": _numbers(change.now for _, change in shown),
        "before": _numbers(change.before for _, change in shown),
        "change": _numbers(change.amount for _, change in shown),
        "percent": pa.array([None if (s := c.share) is None else s * 100 for _, c in shown], pa.float64()),
    }
    config = {
        "percent": st.column_config.NumberColumn("Change, %", format="%+,.1f%%"),
        "share": st.column_config.ProgressColumn(
            "Share", format="%.1f%%", min_value=0, max_value=100, color=colours.MAIN
        ),
    }
    if whole and not metrics.rule(measure).is_nullable:
        columns["share"] = pa.array(
            [float(m.value or 0) / float(whole) * 100 for m, _ in shown], pa.float64()
        )
    labels = {
        "member": group_label(metrics, chosen.group),
        "now": label,
        "before": "Compared with",
        "change": "Change",
    }
    offer_box = st.container()
    cell = grids.grid(pa.table(columns), labels, 10, selectable=True, column_config=config)
    span = chosen.against.span if cell and cell[1] == "before" else chosen.span
    figure = cell and Figure(measure, chosen.group, shown[cell[0]][0].path, span.first, span.last)
    with offer_box:
        lines.offer(metrics, figure)
    if len(ranked) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(ranked):,} members.")
    _note_members(chosen, figures, compares=True)
    display.note_methods(figures)


def show_pivot(metrics: RollupMetrics, chosen: Selection) -> None:
    measure, group, span = chosen.measure, chosen.group, chosen.span
    figures = Figures(metrics, group, chosen.within, [span], [measure])
    if not display.has_rows(figures, span):
        return
    heading, title = st.container(horizontal=True, vertical_alignment="center"), group_label(metrics, group)
    with heading:
        layout.section(f"{display.measure_label(figures, measure)} by {title.lower()}")
        grain = choose_grain(span, max_days=14, max_weeks=13)
    periods = figures.buckets(span, grain)
    if len(periods) > _MAX_PERIODS:
        hint = f"The limit is {_MAX_PERIODS}. Choose fewer dates, or longer periods."
        layout.empty_state(f"These dates have {pluralize(len(periods), grain)}", hint)
        return
    has_members = len(metrics.task.groups[group]) > len(chosen.within)
    everyone = figures.members(group, chosen.within, span, measure) if has_members else []
    members, spans = everyone[: _MAX_CELLS // len(periods)], [period.span for period in periods]
    paths = [member.path for member in members] if len(members) < len(everyone) else None
    cells = figures.by_member(group, chosen.within, spans, measure, paths) if members else {}
    body = {display.period_name(p): [cells.get((m.path, n)) for m in members] for n, p in enumerate(periods)}
    # The totals come from their own rows or lines, never from the cells.
    whole, *totals = (
        (row or {}).get(measure) for row in (*figures.over([span]), *(p.measures for p in periods))
    )
    rows = pa.table(
        {
            "Member": pa.array(["Total", *(member.name for member in members)], pa.string()),
            "Total": _numbers([whole, *(member.value for member in members)]),
            **{name: _numbers([total, *body[name]]) for name, total in zip(body, totals, strict=True)},
        }
    )
    with heading:
        file_name = formatting.file_name(
            metrics.task.target.short_name, group, measure, span.first, span.last
        )
        layout.download_button("CSV", lambda: exports.csv_download(rows), f"{file_name}.csv")
        layout.download_button("xlsx", lambda: exports.xlsx_download(rows), f"{file_name}.xlsx")
    config = {"Member": st.column_config.TextColumn(title, pinned=True)}
    shades = _shades(body) if 0 < len(members) * len(periods) <= _MAX_SHADED_CELLS else None
    figure, offer_box = None, st.container()
    if cell := grids.grid(rows, max_rows=11, selectable=True, shades=shades, column_config=config):
        days = dict(zip(body, spans, strict=True)).get(cell[1], span)
        figure = lines.figure_of(metrics, chosen, measure, days)
        if cell[0]:
            figure = Figure(measure, group, members[cell[0] - 1].path, days.first, days.last)
    with offer_box:
        lines.offer(metrics, figure)
    if paths:
        st.caption(f"The largest {len(members):,} of {len(everyone):,} members, here and in a download.")
    if any(period.partial for period in periods):
        st.caption(f"\\* Only a part of this {grain} is in the chosen dates.")
    _note_members(chosen, figures, compares=False)
    display.note_methods(figures)


def _parent(metrics: RollupMetrics, chosen: Selection) -> tuple[str | None, ...]:
    """Return the member whose children are listed. A member that has none is listed among its siblings."""
    path = chosen.within[: len(metrics.task.groups[chosen.group]) - 1]
    return path if metrics.ancestor(chosen.group, len(path)) else ()


def _rank(
    chosen: Selection, figures: Figures, top: int | None = None
) -> tuple[bool, list[tuple[Member, Change]]]:
    """Let the user choose the order, and return whether it is by change, and the members in it.

    With `top`, a ranking by size has only that many members, and does not read the compared dates.
    """
    by_change = url_widgets.segments("Rank by", "rank", {"size": "Size", "change": "Change"}) == "change"
    parent = _parent(figures.metrics, chosen)
    if top and not by_change:
        members = figures.members(chosen.group, parent, chosen.span, chosen.measure, top)
        return False, [(member, Change(member.value, None)) for member in members]
    ranked = figures.changes(chosen.group, parent, chosen.spans, chosen.measure)
    if by_change:
        ranked.sort(key=lambda pair: (pair[1].amount is None, -abs(float(pair[1].amount or 0))))
    return by_change, ranked


def _note_members(chosen: Selection, figures: Figures, compares: bool) -> None:
    now, before = (len(figures.days(span)) for span in chosen.spans)
    if compares and not before:
        st.caption(f"There are no rows to compare with in {chosen.against.name}.")
    elif compares and now != before and figures.is_summed(chosen.measure):
        st.caption(f"The compared figures are scaled from {pluralize(before, 'day')} with rows to {now:,}.")
    if chosen.measure in figures.metrics.task.counts:
        st.caption("Counts overlap between members, so they may add up to more than the total.")


def _format_change(change: Change) -> str:
    if change.amount is None:
        return "–"
    share = f"{change.share:+.0%}" if change.share is not None else "new" if change.amount else "="
    return f"{_rounded(change.amount):+,} ({share})"


def _rounded(value: Any, places: int = 2) -> Any:
    """Cut the endless digits of a double, or of a scaled figure."""
    is_exact = isinstance(value, Decimal) and int(value.as_tuple().exponent) >= -10
    return value if is_exact else round(value, places)


def _numbers(values: Iterable[Number | None]) -> pa.Array:
    values = list(values)
    places = 2 if any(value and not -1 < value < 1 for value in values) else 4
    return pa.array([None if value is None else _rounded(value, places) for value in values])


def _shades(columns: dict[str, list[Number | None]]) -> dict[str, list[float]]:
    """Return an opacity for each cell, by its rank among all. The first row, of totals, has none."""
    values = sorted({float(value) for column in columns.values() for value in column if value})
    opacity = {value: round(0.45 * ((n + 1) / len(values)) ** 2, 2) for n, value in enumerate(values)}
    return {name: [0, *(opacity.get(float(v or 0), 0) for v in column)] for name, column in columns.items()}


def _trends_chart(
    chosen: Selection, figures: Figures, members: Sequence[Member], periods: list[Bucket]
) -> go.Figure:
    spans, measure = [period.span for period in periods], chosen.measure
    within = _parent(figures.metrics, chosen)
    cells = figures.by_member(chosen.group, within, spans, measure, [member.path for member in members])
    # A member that sold nothing is at 0. A period that was not built is a gap.
    blanks = [figures.metrics.value(measure, None) if figures.days(span) else None for span in spans]
    chart = go.Figure()
    for member, colour in zip(members, colours.SERIES, strict=False):
        values = [cells.get((member.path, n), blank) for n, blank in enumerate(blanks)]
        name = charts.label(member.name, 30)
        chart.add_scatter(
            x=[period.whole.first for period in periods],
            y=[None if value is None else float(value) for value in values],
            name=name,
            mode="lines+markers",
            line={"color": colour, "width": 2},
            marker={
                "size": [8 if p.partial else 5 for p in periods],
                "symbol": ["circle-open" if p.partial else "circle" for p in periods],
                "opacity": 1,
                "line_width": 0,
            },
            hovertext=[
                f"{name}, {span}{' (partial)' * p.partial}: <b>{format_value(v)}</b>"
                for p, span, v in zip(periods, spans, values, strict=True)
            ],
            hoverinfo="text",
            customdata=[[Figure(measure, chosen.group, member.path, s.first, s.last).text] for s in spans],
        )
    chart.update_layout(showlegend=True).update_yaxes(tickformat=",")
    return display.with_ticks(chart, periods)
