"""The Overview tab of a rollup: headline numbers, the trend, top members, mixes and rates."""

from datetime import date, datetime, time, timedelta
from itertools import cycle

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.rollup.config import Mix
from sqlkit.ui import charts, colours, formatting, layout, url_state, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.data import (
    GRAINS,
    Bucket,
    DailyMeasures,
    Measures,
    Member,
    RollupMetrics,
    buckets,
    earlier_bucket,
    mix_shares,
    ratio,
    total,
)
from sqlkit.ui.rollup.selection import Selection, go_to, group_label

_MAX_BARS = 10
_MAX_MEMBERS = 500
_MAX_HEADLINES = 4
_MAX_TICKS = 5


def show(metrics: RollupMetrics, chosen: Selection) -> None:
    task, span, label = metrics.task, chosen.span, formatting.column_labels(metrics.task.target)
    days = metrics.daily_measures(chosen.group, chosen.within, span)
    by_day = days.by_day
    now, before = total(by_day, span), total(by_day, span.before)
    if now is None:
        layout.empty_state(
            f"No rows from {span.first} to {span.last}", "Choose other dates, or rebuild these days."
        )
        return
    headline = list(dict.fromkeys([chosen.measure, *(task.spec.page.headline or task.measures)]))
    label |= {name: f"{label[name]}, daily mean" for name in days.means}
    layout.cards(_headline_card(label[name], name, days, span) for name in headline[:_MAX_HEADLINES])
    if days.means:
        st.caption(
            formatting.escape(
                f"The same {task.counted[0]} may count on several days, so counts are not added over days."
            )
        )
    cutover = task.period.start(task.cutover) if task.period and task.cutover else date.min
    if span.before.first < cutover <= span.last:
        st.caption(f"Days before the cut-over, {cutover}, were built by different rules than later days.")

    def with_cutover(figure: go.Figure) -> go.Figure:
        if span.first < cutover <= span.last:
            charts.with_cutover(figure, datetime.combine(cutover, time()) - timedelta(0.5))
        return figure

    left, right = st.columns([3, 2], gap="medium")
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            layout.section(f"{label[chosen.measure]}{',' * (chosen.measure in days.means)} over time")
            default = "day" if span.days <= 120 else "week" if span.days <= 730 else "month"
            grain = url_widgets.segments(
                "Grain", "grain", {name: name.capitalize() for name in GRAINS}, default
            )
        periods = buckets(by_day, span, grain)
        earlier = [earlier_bucket(by_day, period, span.days) for period in periods] if before else []
        shown, earlier = list(map(days.average_bucket, periods)), list(map(days.average_bucket, earlier))
        charts.draw(with_cutover(_trend_chart(shown, earlier, chosen.measure)), "Trend", 290)
    with right:
        _show_members(metrics, chosen, days)
    left, right = st.columns([3, 2], gap="medium")
    if mixes := task.spec.page.mixes:
        with left:
            with st.container(horizontal=True, vertical_alignment="center"):
                layout.section("Mix")
                mix = mixes[url_widgets.segments("Mix", "mix", {name: name for name in mixes})]
            if any(now[part] for part in mix.parts.values()):
                charts.draw(with_cutover(_mix_chart(mix, periods, now)), "Mix", 290)
            else:
                layout.empty_state(
                    "Nothing to split", f"No row of these dates counts as {', '.join(mix.parts)}."
                )
    if rates := task.spec.page.rates:
        with right:
            _show_rates(rates, now, before)
            charts.draw(with_cutover(_rates_chart(rates, periods)), "Rates", 210)


def _headline_card(label: str, name: str, days: DailyMeasures, span: DateRange) -> layout.Card:
    now, before = days.over(span), days.over(span.before)
    assert now
    value = formatting.number(now[name])
    earlier = "the day before" if span.days == 1 else f"the {span.days:,} days before"
    if not before or not before[name]:
        return layout.Card(label, value, f"{'0' if before else 'no rows'} in {earlier}")
    new, old, note = float(now[name]), float(before[name]), f"from {earlier}"
    if (days_now := days.days_built(span)) != (days_before := days.days_built(span.before)):
        # Compare daily means. Totals would show a change where days are only missing.
        if name not in days.means:
            new, old = new / days_now, old / days_before
        note = f"a day: {pluralize(days_now, 'day')} with rows, against {days_before:,} in {earlier}"
    change = (new - old) / abs(old)
    # The change has no colour, because a rise is bad for some measures, such as refunds.
    return layout.Card(label, value, note, _format_change(change, f"{abs(change):.1%}"))


def _format_change(change: float, size: str) -> str:
    return f"{'▲' if change > 0 else '▼' if change < 0 else '='} {size}"


def _format_dates(period: Bucket) -> str:
    span = period.span
    return str(span.first) if span.days == 1 else f"{span.first} to {span.last}"


def _with_ticks(figure: go.Figure, periods: list[Bucket]) -> go.Figure:
    """Put ticks on the periods' first days, and leave enough room that one bar does not fill the chart."""
    starts = [period.whole.first for period in periods]
    days = periods[0].whole.days
    shown = starts[:: len(starts) // _MAX_TICKS + 1]
    names = [f"{day:%Y-%m}" if days > 7 else str(day) for day in shown]
    margin, last = timedelta(days * 0.6), max(starts[-1], starts[0] + timedelta(3 * days))
    span = [datetime.combine(starts[0], time()) - margin, datetime.combine(last, time()) + margin]
    return figure.update_xaxes(type="date", tickvals=shown, ticktext=names, range=span)


def _trend_chart(periods: list[Bucket], earlier: list[Bucket], measure: str) -> go.Figure:
    def series(source: list[Bucket]) -> dict[str, object]:
        values = [period.measures[measure] if period.measures else None for period in source]
        return {
            "x": [period.whole.first for period in periods],
            "y": [None if value is None else float(value) for value in values],
            "hovertext": [
                f"{_format_dates(p)}: <b>{formatting.number(v or 0)}</b>"
                for p, v in zip(source, values, strict=True)
            ],
            "hoverinfo": "text",
        }

    bar_colours = [colours.tint(colours.MAIN, 0.25 if period.partial else 0.6) for period in periods]
    partial_note = " (pale: partial period)" if any(period.partial for period in periods) else ""
    figure = go.Figure(
        go.Bar(**series(periods), name=f"Chosen dates{partial_note}", marker_color=bar_colours)
    )
    if earlier:
        line = {"color": charts.text_colour(), "width": 1.3, "dash": "dot"}
        figure.add_scatter(**series(earlier), name="The period before", mode="lines", line=line)
    _with_ticks(figure, periods)
    return figure.update_layout(showlegend=True, bargap=0.15).update_yaxes(tickformat=",")


def _show_members(metrics: RollupMetrics, chosen: Selection, days: DailyMeasures) -> None:
    depth = len(metrics.task.groups[chosen.group])
    if not depth:
        values = [(str(day), row[chosen.measure]) for day, row in days.by_day.items() if day in chosen.span]
        top_days = [
            Member((), name, value) for name, value in sorted(values, key=lambda day: (-day[1], day[0]))
        ]
        layout.section("Top days")
        charts.draw(_ranking_chart(top_days[:_MAX_BARS], chosen), "Top members", 300)
        return
    members = metrics.members(
        chosen.group, chosen.within[: depth - 1], chosen.span, chosen.measure, _MAX_MEMBERS
    )
    members = [days.average_member(member, chosen.measure, chosen.span) for member in members]

    def drill(index: int | None) -> None:
        if index is not None:
            go_to(metrics.child(chosen.group) or chosen.group, members[index].path)

    with st.container(horizontal=True, vertical_alignment="center"):
        layout.section(
            f"Top by {group_label(metrics, chosen.group).lower()}",
            "Daily mean" * (chosen.measure in days.means),
        )
        names = [member.name for member in members]
        st.selectbox(
            "Drill into",
            range(len(members)),
            None,
            names.__getitem__,
            url_state.bind("drill", None, drill, names),
            placeholder="Drill into…",
            label_visibility="collapsed",
            width=200,
        )
    charts.draw(_ranking_chart(members[:_MAX_BARS], chosen), "Top members", 290, drill)
    if chosen.measure in metrics.task.counts:
        st.caption("Counts overlap between members, so the bars may add up to more than the total.")


def _ranking_chart(members: list[Member], chosen: Selection) -> go.Figure:
    bar_colours = [
        colours.MAIN
        if member.path[: len(chosen.within)] == chosen.within
        else colours.tint(colours.MAIN, 0.35)
        for member in members
    ]
    values = [member.value for member in members]
    return charts.ranking(
        [m.name for m in members], list(map(float, values)), list(map(formatting.number, values)), bar_colours
    )


def _mix_chart(mix: Mix, periods: list[Bucket], now: Measures) -> go.Figure:
    figure, by_period = go.Figure(), [mix_shares(mix, period.measures) for period in periods]
    bar_colours = dict(zip(mix.parts, colours.SERIES, strict=False))
    for name, share in mix_shares(mix, now).items():
        if share or name in mix.parts:
            figure.add_bar(
                x=[period.whole.first for period in periods],
                y=[shares[name] for shares in by_period],
                name=f"{charts.label(name)} {share:.1%}",
                marker_color=bar_colours.get(name, colours.NEUTRAL),
                customdata=[[charts.label(name), _format_dates(period)] for period in periods],
                hovertemplate="%{customdata[0]}, %{customdata[1]}: %{y:.1%}<extra></extra>",
            )
    _with_ticks(figure, periods)
    return figure.update_layout(barmode="stack", bargap=0.15, showlegend=True).update_yaxes(tickformat=".0%")


def _show_rates(rates: dict[str, tuple[str, str]], now: Measures, before: Measures | None) -> None:
    layout.section("Rates", "Change from the period before, in points.")
    cards = []
    for name, pair in rates.items():
        rate, earlier, change = ratio(now, *pair), ratio(before, *pair), ""
        if rate is not None and earlier is not None:
            change = _format_change(rate - earlier, f"{abs(rate - earlier) * 100:.1f}")
        cards.append(layout.Card(name, "–" if rate is None else f"{rate:.1%}", highlight=change))
    layout.cards(cards, small=True)


def _rates_chart(rates: dict[str, tuple[str, str]], periods: list[Bucket]) -> go.Figure:
    figure = go.Figure()
    for (name, pair), colour in zip(rates.items(), cycle(colours.SERIES)):
        figure.add_scatter(
            x=[period.whole.first for period in periods],
            y=[ratio(period.measures, *pair) for period in periods],
            name=charts.label(name),
            mode="lines+markers",
            marker_size=3,
            line={"color": colour, "width": 1.5},
        )
    figure.update_yaxes(tickformat=".0%", hoverformat=".1%", rangemode="tozero")
    return _with_ticks(figure.update_layout(hovermode="x unified"), periods)
