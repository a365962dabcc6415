"""x"""

from datetime import date, timedelta

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.ui import charts, colours, formatting, grids, layout, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.nights.data import NightExits, NightTrend, PersonOut

_LENGTHS = {str(count): f"{count} nights" for count in (7, 30, 90)}


def choose_nights(trend: NightTrend) -> DateRange:
    # The latest night may not be over, and would count everyone who is out for the day.
    night = url_widgets.day("Night of", "night", list(trend.counts)[-2:][0], width=160)
    length = int(url_widgets.segments("Looking back", "nights", _LENGTHS, "30"))
    return DateRange(night - timedelta(length - 1), night)


_MOST_BARS = 10
# The trend goes on past the chosen night, so that a click can move forwards too.
_NIGHTS_AHEAD = 7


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
    cases = nights.cases(span)
    repeats = [case for case in cases if case.nights_out > 1]
    _show_figures(trend, span, cases, repeats)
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
        charts.draw(
            _bars(trend, span), "People out by night", 170, lambda day: url_widgets.set_params(night=day)
        )
        _show_repeats(repeats)


def _show_figures(
    trend: NightTrend, span: DateRange, cases: list[PersonOut], repeats: list[PersonOut]
) -> None:
    count, week_before = trend.counts[span.last], trend.counts.get(span.last - timedelta(7))
    change = () if week_before is None else ("on a week earlier", f"{count - week_before:+,}")
    counts = [count for night, count in trend.counts.items() if night in span]
    over = f"over {pluralize(len(counts), 'night')}"
    layout.cards(
        [
            layout.Card("Stayed out", formatting.number(count), *change),
            layout.Card("Average night", f"{sum(counts) / len(counts):,.1f}", over),
            layout.Card("Out at least once", formatting.number(len(cases)), over),
            layout.Card("Repeat cases", formatting.number(len(repeats)), "out on two nights or more"),
        ]
    )


def _bars(trend: NightTrend, span: DateRange) -> go.Figure:
    last = span.last + timedelta(_NIGHTS_AHEAD)
    shown = {night: count for night, count in trend.counts.items() if span.first <= night <= last}

    def tone(night: date) -> str:
        if night > span.last:
            return colours.tint(colours.NEUTRAL, 0.35)
        return colours.MAIN if night == span.last else colours.tint(colours.MAIN, 0.45)

    bars = go.Bar(
        x=list(shown),
        y=list(shown.values()),
        width=0.8 * charts.DAY_MILLISECONDS,
        marker_color=list(map(tone, shown)),
        customdata=[[str(night)] for night in shown],
        hovertemplate="%{x|%a %Y-%m-%d}: %{y:,}<extra></extra>",
    )
    figure, most = go.Figure(bars), max(shown.values())
    count = shown[span.last]
    figure.add_annotation(x=span.last, y=count, text=f"<b>{count:,}</b>", showarrow=False, yshift=10)
    figure.update_yaxes(tickformat=",d", range=[0, max(most, 4) * 1.15], dtick=1 if most < 6 else None)
    return charts.with_day_ticks(figure, min(shown), max(shown))


def _show_repeats(repeats: list[PersonOut]) -> None:
    if not repeats:
        layout.section("Repeat cases")
        st.caption("Nobody stayed out twice in these nights.")
        return
    top = repeats[:_MOST_BARS]
    cut = f"The first {len(top)} of {len(repeats):,}. " if top != repeats else ""
    layout.section("Repeat cases", f"{cut}Click for the swipes.")
    counts = [case.nights_out for case in top]
    figures = [pluralize(count, "night") for count in counts]
    bars = charts.ranking([case.name or case.person for case in top], counts, figures)
    charts.draw(
        bars,
        "Repeat cases",
        250,
        lambda place: url_widgets.set_params(view="person", person=top[place].person, find=None),
    )
