"""The choice of nights, and the Who stayed out tab: one night's people, the trend, and the repeat cases."""

from datetime import date, timedelta

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.ui import charts, colours, formatting, grids, layout, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.nights.data import NightExits, NightTrend, PersonOut

_RANGE_LENGTHS = {str(count): f"{count} nights" for count in (7, 30, 90)}
_MAX_BARS = 10
# The chart continues past the chosen night, so that a click can move forwards too.
_NIGHTS_AHEAD = 7


def choose_nights(trend: NightTrend) -> DateRange:
    """Show the controls, and return the range of nights that ends with the chosen night."""
    # The default is the night before the latest. The latest may not be over yet, and would then count
    # everyone who is only out for the day.
    night = url_widgets.day("Night of", "night", list(trend.counts)[-2:][0], width=160)
    length = int(url_widgets.segments("Looking back", "nights", _RANGE_LENGTHS, "30"))
    return DateRange(night - timedelta(length - 1), night)


def show(nights: NightExits, trend: NightTrend, span: DateRange) -> None:
    night, known = span.last, list(trend.counts)
    if night not in trend.counts:
        layout.empty_state(
            f"No swipes on the night of {night}", f"There are some from {known[0]} to {known[-1]}."
        )
        return
    if night == known[-1]:
        st.warning(
            f"The latest swipe is from {trend.latest_swipe:%Y-%m-%d %H:%M}; some may be back by now.",
            icon=":material/warning:",
        )
    people_out = nights.people_out(span)
    repeats = [row for row in people_out if row.nights_out > 1]
    _show_cards(trend, span, people_out, repeats)
    left, right = st.columns([4, 3], gap="medium")
    with left:
        layout.section(f"Out on the night of {night:%A, %Y-%m-%d}")
        if trend.counts[night]:
            labels = formatting.column_labels(nights.table) | {
                nights.page.time: "Left at",
                "nights_out": "Nights out",
            }
            file_name = formatting.file_name(nights.task.target.short_name, night, f"{span.days}_nights")
            grids.query_grid(nights.out_on_last_night(span), labels, file_name)
        else:
            st.caption("Nobody stayed out.")
    with right:
        layout.section("Trend", "People out by night. Click one to see it.")
        figure = _trend_chart(trend, span)
        charts.draw(figure, "People out by night", 170, lambda day: url_widgets.set_params(night=day))
        _show_repeats(repeats)


def _show_cards(
    trend: NightTrend, span: DateRange, people_out: list[PersonOut], repeats: list[PersonOut]
) -> None:
    count, week_before = trend.counts[span.last], trend.counts.get(span.last - timedelta(7))
    change = () if week_before is None else ("from a week earlier", f"{count - week_before:+,}")
    counts = [count for night, count in trend.counts.items() if night in span]
    over = f"over {pluralize(len(counts), 'night')}"
    layout.cards(
        [
            layout.Card("Stayed out", formatting.number(count), *change),
            layout.Card("Average night", f"{sum(counts) / len(counts):,.1f}", over),
            layout.Card("Out at least once", formatting.number(len(people_out)), over),
            layout.Card("Repeat cases", formatting.number(len(repeats)), "out on two nights or more"),
        ]
    )


def _trend_chart(trend: NightTrend, span: DateRange) -> go.Figure:
    last = span.last + timedelta(_NIGHTS_AHEAD)
    shown = {night: count for night, count in trend.counts.items() if span.first <= night <= last}

    def bar_colour(night: date) -> str:
        if night > span.last:
            return colours.tint(colours.NEUTRAL, 0.35)
        return colours.MAIN if night == span.last else colours.tint(colours.MAIN, 0.45)

    bars = go.Bar(
        x=list(shown),
        y=list(shown.values()),
        width=0.8 * charts.DAY_MILLISECONDS,
        marker_color=list(map(bar_colour, shown)),
        customdata=[[str(night)] for night in shown],
        hovertemplate="%{x|%a %Y-%m-%d}: %{y:,}<extra></extra>",
    )
    figure, highest = go.Figure(bars), max(shown.values())
    count = shown[span.last]
    figure.add_annotation(x=span.last, y=count, text=f"<b>{count:,}</b>", showarrow=False, yshift=10)
    figure.update_yaxes(tickformat=",d", range=[0, max(highest, 4) * 1.15], dtick=1 if highest < 6 else None)
    return charts.with_day_ticks(figure, min(shown), max(shown))


def _show_repeats(repeats: list[PersonOut]) -> None:
    if not repeats:
        layout.section("Repeat cases")
        st.caption("Nobody stayed out twice in these nights.")
        return
    top = repeats[:_MAX_BARS]
    note = f"The first {len(top)} of {len(repeats):,}. " if top != repeats else ""
    layout.section("Repeat cases", f"{note}Click for the swipes.")
    counts = [row.nights_out for row in top]
    texts = [pluralize(count, "night") for count in counts]
    bars = charts.ranking([row.name or row.person for row in top], counts, texts)
    charts.draw(
        bars,
        "Repeat cases",
        250,
        lambda index: url_widgets.set_params(view="person", person=top[index].person, find=None),
    )
