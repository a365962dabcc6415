"""The One person tab: a person's swipes by night and hour."""

from datetime import timedelta
from itertools import pairwise

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.ui import charts, colours, formatting, grids, layout, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.nights.data import NightExits, Swipe
from sqlkit.ui.queries import display_value

_MAX_MATCHES = 50
_HOUR = timedelta(hours=1)
_DIRECTIONS = {
    True: ("Out", "triangle-right", colours.MAIN),
    False: ("In", "circle", colours.SERIES[1]),
    None: ("Unknown", "x", colours.NEUTRAL),
}


def show(nights: NightExits, span: DateRange) -> None:
    person = _choose_person(nights, span)
    if person is None:
        return
    swipes, label = nights.swipes(person, span), formatting.column_labels(nights.table)
    if not swipes:
        layout.empty_state(f"{person} has no swipes from {span.first} to {span.last}", "Choose other nights.")
        return
    count = len({swipe.night for swipe in swipes if swipe.stayed_out})
    layout.header(
        next((swipe.name for swipe in reversed(swipes) if swipe.name and swipe.name.strip()), person),
        f"{nights.table.column(nights.page.person).label} {person} · {pluralize(len(swipes), 'swipe')}",
        2,
        f"Out on {count} of {span.days} nights",
        colours.CAUTION if count else colours.GOOD,
    )
    st.caption("A triangle is going out, and a dot coming in. Grey is time away, and amber a night out.")
    charts.draw(
        _swipes_chart(nights, swipes, span), "Swipes by night and hour", 50 + max(14 * span.days, 170)
    )
    layout.section("Swipes", "The newest first. Amber is the exit of a night out.")
    rows = [
        {
            "Night": str(swipe.night),
            nights.page.time: str(swipe.time),
            "Direction": "Out for the night" if swipe.stayed_out else _DIRECTIONS[swipe.going_out][0],
            nights.page.place: display_value(swipe.place),
        }
        for swipe in swipes[::-1]
    ]
    grids.marked_grid(
        rows, [{"Direction": colours.CAUTION} if s.stayed_out else {} for s in swipes[::-1]], label
    )


def _choose_person(nights: NightExits, span: DateRange) -> str | None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = url_widgets.text("Find", "find", "person", placeholder="Id or part of a name", type="search")
        people = {} if search else {row.person: row.name for row in nights.people_out(span)}
        title = "Who stayed out, the most often first" if people else "Matches"
        people = people or nights.find(search, _MAX_MATCHES + 1)
        if len(people) > _MAX_MATCHES:
            title += f" (the first {_MAX_MATCHES})"
        matches = dict(list(people.items())[:_MAX_MATCHES])
        if (in_url := url_widgets.params().get("person")) and in_url not in matches:
            matches = {in_url: people.get(in_url), **matches}
        options = {person: f"{person} · {name}" if name else person for person, name in matches.items()}
        if options:
            return url_widgets.select(title, "person", options)
    layout.empty_state(f"Nobody matches “{search}”", "Try an id, or part of a name.")
    return None


def _swipes_chart(nights: NightExits, swipes: list[Swipe], span: DateRange) -> go.Figure:
    """Draw one row for each night. The hours run from the start of a night to the start of the next."""

    def hours(swipe: Swipe) -> float:
        return (swipe.time - nights.start_of(swipe.night)) / _HOUR

    away = [(a, hours(b)) for a, b in pairwise(swipes) if a.going_out and a.night == b.night]
    stayed = [(swipe, 24.0) for swipe in swipes if swipe.stayed_out]
    figure = go.Figure()
    for periods, colour in (
        (away, colours.tint(colours.NEUTRAL)),
        (stayed, colours.tint(colours.CAUTION, 0.7)),
    ):
        figure.add_bar(
            base=[hours(swipe) for swipe, _ in periods],
            x=[end - hours(swipe) for swipe, end in periods],
            y=[swipe.night for swipe, _ in periods],
            width=0.6 * charts.DAY_MILLISECONDS,
            orientation="h",
            marker_color=colour,
            hoverinfo="skip",
        )
    for going_out, (name, symbol, colour) in _DIRECTIONS.items():
        if matching := [swipe for swipe in swipes if swipe.going_out is going_out]:
            figure.add_scatter(
                x=list(map(hours, matching)),
                y=[swipe.night for swipe in matching],
                mode="markers",
                marker={"symbol": symbol, "color": colour, "size": 10 if going_out else 8},
                customdata=[[f"{swipe.time:%a %Y-%m-%d %H:%M:%S}"] for swipe in matching],
                hovertemplate=f"{name}: %{{customdata[0]}}<extra></extra>",
                cliponaxis=False,
            )
    ticks = list(range(0, 25, 2))
    clock = [f"{(nights.page.first_hour + hour) % 24:02}:00" for hour in ticks]
    figure.update_xaxes(range=[-0.2, 24.5], tickvals=ticks, ticktext=clock, showgrid=True, zeroline=False)
    figure.update_xaxes(side="top")
    figure.update_yaxes(
        type="date",
        range=[str(span.first - timedelta(1)), str(span.last + timedelta(1))],
        tickvals=[span.last - timedelta(back) for back in range(0, span.days, 1 if span.days <= 30 else 7)],
        tickformat="%a %m-%d",
        tickfont_size=11,
        showgrid=False,
    )
    return figure.update_layout(barmode="overlay", showlegend=False)
