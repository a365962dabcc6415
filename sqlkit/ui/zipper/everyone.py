"""The Everyone tab: the headcount on a day and over time, and every key's version on that day."""

from datetime import date, timedelta

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.zipper.versioned_table import VersionedTable
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.zipper.data import OTHERS, DayHeadcount, Headcount, HeadcountSeries, cutover_day, format_day
from sqlkit.ui.zipper.words import Words, words_of

_MAX_BARS = 12


def show(task: VersionedTable, last_day: date) -> None:
    labels, words = formatting.column_labels(task.target), words_of(task)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        day = url_widgets.day("As of", "day", last_day, width=160)
        options = {name: f"By {labels[name].lower()}" for name in task.page.headcount_by}
        column = url_widgets.segments(f"{words.count} by", "by", options) if options else None
    headcount = Headcount(task, page_context.fetch, column)
    on_day = headcount.on(day)
    _show_cards(words, on_day, headcount.on(day - timedelta(365)), labels[column] if column else None)
    series = headcount.over_time(len(colours.SERIES))
    member_colours = {**dict(zip(series.by_member, colours.SERIES, strict=False)), OTHERS: colours.NEUTRAL}
    left, right = st.columns([3, 2], gap="medium")
    with left:
        layout.section(f"{words.count} over time")
        figure = _area_chart(series, member_colours, day, last_day)
        if cutover := cutover_day(task):
            charts.with_cutover(figure, cutover)
        charts.draw(figure, f"{words.count} over time", 320)
    with right:
        top = dict(list(on_day.by_member.items())[:_MAX_BARS])
        note = f"The largest {len(top)} of {len(on_day.by_member):,}." if top != on_day.by_member else ""
        layout.section(f"On {day}", note)
        texts = [formatting.number(count) for count in top.values()]
        bars = charts.ranking(
            list(top), list(top.values()), texts, [member_colours.get(n, colours.NEUTRAL) for n in top]
        )
        charts.draw(bars, f"{words.count} on the day", 320)
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.section(f"{words.all} on {day}")
        with_leavers = url_widgets.toggle(words.with_leavers, "leavers")
    formatters = dict.fromkeys((task.start, task.end), lambda value: format_day(task, value))
    file_name = formatting.file_name(task.target.short_name, day, "with_leavers" * with_leavers)
    grids.query_grid(headcount.everyone(day, with_leavers), labels, file_name, formatters)


def _show_cards(
    words: Words, on_day: DayHeadcount, year_before: DayHeadcount, column_label: str | None
) -> None:
    growth = on_day.headcount - year_before.headcount
    cards = [
        layout.Card(words.count, formatting.number(on_day.headcount), "from a year earlier", f"{growth:+,}"),
        layout.Card(
            words.have_left,
            formatting.number(on_day.left),
            "from a year earlier",
            f"{on_day.left - year_before.left:+,}",
        ),
    ]
    if column_label and on_day.by_member:
        name, count = next(iter(on_day.by_member.items()))
        note = f"{count / on_day.headcount:.1%} of the {words.count.lower()}"
        if tied := list(on_day.by_member.values()).count(count) - 1:
            note += f", tied with {pluralize(tied, 'other')}"
        cards.append(layout.Card(f"Largest {column_label.lower()}", name, note))
    layout.cards(cards)


def _area_chart(
    series: HeadcountSeries, member_colours: dict[str, str], day: date, last_day: date
) -> go.Figure:
    figure = go.Figure()
    for name, counts in series.by_member.items():
        figure.add_scatter(
            x=[*series.days, last_day],
            y=[*counts, counts[-1]],
            name=charts.label(name, 30),
            stackgroup="all",
            mode="lines",
            line={"width": 0, "shape": "hv", "color": member_colours[name]},
            fillcolor=colours.tint(member_colours[name], 0.8),
        )
    figure.add_vline(day.isoformat(), line={"color": colours.NEUTRAL, "dash": "dot", "width": 2})
    figure.update_xaxes(hoverformat="%Y-%m-%d").update_yaxes(tickformat=",")
    charts.with_day_ticks(figure, min([day, *series.days]), max(day, last_day))
    return figure.update_layout(hovermode="x unified")
