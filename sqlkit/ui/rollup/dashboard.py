"""Headline figures, the trend, top members, mixes and rates."""

from datetime import date, datetime, time, timedelta

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.rollup.config import Mix
from sqlkit.ui import charts, colours, formatting, layout, url_state, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.data import (
    GRAINS,
    Bucket,
    Measures,
    Member,
    RollupMetrics,
    buckets,
    earlier_bucket,
    ratio,
    total,
)
from sqlkit.ui.rollup.days import Days
from sqlkit.ui.rollup.selection import Selection, go_to, group_label

_MOST_BARS = 10
_MOST_MEMBERS = 500
_MOST_HEADLINES = 4
_MOST_TICKS = 5


def show(metrics: RollupMetrics, chosen: Selection) -> None:
    task, span, label = metrics.task, chosen.span, formatting.column_labels(metrics.task.target)
    days = Days.read(metrics, chosen)
    by_day = days.figures
    now, before = total(by_day, span), total(by_day, span.before)
    if now is None:
        layout.empty_state(
            f"No rows from {span.first} to {span.last}", "Choose other dates, or rebuild these days."
        )
        return
    headline = list(dict.fromkeys([chosen.measure, *(task.spec.page.headline or task.measures)]))
    label |= {name: f"{label[name]}, daily mean" for name in days.means}
    layout.cards(_headline(label[name], name, days, span) for name in headline[:_MOST_HEADLINES])
    if days.means:
        st.caption(
            formatting.escape(
                f"The same {task.counted[0]} may count on several days, so counts are not added over days."
            )
        )
    cutover = task.period.start(task.cutover) if task.period and task.cutover else date.min
    if span.before.first < cutover <= span.last:
        st.caption(f"Days before the cut-over, {cutover}, were built by other rules than those since.")

    def marked(figure: go.Figure) -> go.Figure:
        edge = datetime.combine(cutover, time())
        return (
            charts.with_cutover(figure, edge - timedelta(0.5))
            if span.first < cutover <= span.last
            else figure
        )

    left, right = st.columns([3, 2], gap="medium")
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            layout.section(f"{label[chosen.measure]}{',' * (chosen.measure in days.means)} over time")
            usual = "day" if span.days <= 120 else "week" if span.days <= 730 else "month"
            grain = url_widgets.segments(
                "Grain", "grain", {name: name.capitalize() for name in GRAINS}, usual
            )
        periods = buckets(by_day, span, grain)
        earlier = [earlier_bucket(by_day, period, span.days) for period in periods] if before else []
        shown, earlier = (list(map(days.of_bucket, each)) for each in (periods, earlier))
        charts.draw(marked(_trend(shown, earlier, chosen.measure)), "Trend", 290)
    with right:
        _show_members(metrics, chosen, days)
    left, right = st.columns([3, 2], gap="medium")
    if mixes := task.spec.page.mixes:
        with left:
            with st.container(horizontal=True, vertical_alignment="center"):
                layout.section("Mix")
                mix = mixes[url_widgets.segments("Mix", "mix", {name: name for name in mixes})]
            if any(now[part] for part in mix.parts.values()):
                charts.draw(marked(_mix(mix, periods, now)), "Mix", 290)
            else:
                layout.empty_state(
                    "Nothing to split", f"No row of these dates counts as {', '.join(mix.parts)}."
                )
    if rates := task.spec.page.rates:
        with right:
            charts.draw(marked(_rates(rates, periods, now, before)), "Rates", 210)


def _headline(label: str, name: str, days: Days, span: DateRange) -> layout.Card:
    now, before = days.over(span), days.over(span.before)
    assert now
    figure, earlier = (
        formatting.number(now[name]),
        "the day before" if span.days == 1 else f"the {span.days:,} days before",
    )
    if not before or not before[name]:
        return layout.Card(label, figure, f"{'0' if before else 'no rows'} in {earlier}")
    new, old, note = float(now[name]), float(before[name]), f"on {earlier}"
    if (counted := days.count(span)) != (counted_before := days.count(span.before)):
        # Totals over unlike numbers of days would show growth where days are only missing.
        if name not in days.means:
            new, old = new / counted, old / counted_before
        note = f"a day: {pluralize(counted, 'day')} with rows, against {counted_before:,} in {earlier}"
    change = (new - old) / abs(old)
    # No colour: more refunds is not good news.
    return layout.Card(label, figure, note, _moved(change, f"{abs(change):.1%}"))


def _moved(change: float, size: str) -> str:
    return f"{'▲' if change > 0 else '▼' if change < 0 else '='} {size}"


def _name(period: Bucket) -> str:
    span = period.span
    return str(span.first) if span.days == 1 else f"{span.first} to {span.last}"


def _with_ticks(figure: go.Figure, periods: list[Bucket]) -> go.Figure:
    """Ticks at the periods' own first days, and room enough that a single bar does not fill the chart."""
    starts = [period.whole.first for period in periods]
    days = periods[0].whole.days
    shown = starts[:: len(starts) // _MOST_TICKS + 1]
    names = [f"{day:%Y-%m}" if days > 7 else str(day) for day in shown]
    margin, last = timedelta(days * 0.6), max(starts[-1], starts[0] + timedelta(3 * days))
    span = [datetime.combine(starts[0], time()) - margin, datetime.combine(last, time()) + margin]
    return figure.update_xaxes(type="date", tickvals=shown, ticktext=names, range=span)


def _trend(periods: list[Bucket], earlier: list[Bucket], measure: str) -> go.Figure:
    def series(each: list[Bucket]) -> dict[str, object]:
        values = [period.figures[measure] if period.figures else None for period in each]
        return {
            "x": [period.whole.first for period in periods],
            "y": [None if value is None else float(value) for value in values],
            "hovertext": [
                f"{_name(p)}: <b>{formatting.number(v or 0)}</b>" for p, v in zip(each, values, strict=True)
            ],
            "hoverinfo": "text",
        }

    tones = [colours.tint(colours.MAIN, 0.25 if period.partial else 0.6) for period in periods]
    cut_short = " (pale: cut short by the dates)" if any(period.partial for period in periods) else ""
    figure = go.Figure(go.Bar(**series(periods), name=f"Chosen dates{cut_short}", marker_color=tones))
    if earlier:
        line = {"color": charts.text_colour(), "width": 1.3, "dash": "dot"}
        figure.add_scatter(**series(earlier), name="The period before", mode="lines", line=line)
    _with_ticks(figure, periods)
    return figure.update_layout(showlegend=True, bargap=0.15).update_yaxes(tickformat=",")


def _show_members(metrics: RollupMetrics, chosen: Selection, days: Days) -> None:
    depth = len(metrics.task.groups[chosen.group])
    if not depth:
        own = [(str(day), each[chosen.measure]) for day, each in days.figures.items() if day in chosen.span]
        best = [Member((), name, value) for name, value in sorted(own, key=lambda day: (-day[1], day[0]))]
        layout.section("Top days")
        charts.draw(_bars(best[:_MOST_BARS], chosen), "Top members", 300)
        return
    members = metrics.members(
        chosen.group, chosen.within[: depth - 1], chosen.span, chosen.measure, _MOST_MEMBERS
    )
    members = [days.of_member(member, chosen.measure, chosen.span) for member in members]

    def drill(place: int | None) -> None:
        if place is not None:
            go_to(metrics.child(chosen.group) or chosen.group, members[place].path)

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
    charts.draw(_bars(members[:_MOST_BARS], chosen), "Top members", 290, drill)
    if chosen.measure in metrics.task.counts:
        st.caption("Counts overlap between members, so the bars may add up to more than the total.")


def _bars(members: list[Member], chosen: Selection) -> go.Figure:
    tones = [
        colours.MAIN
        if member.path[: len(chosen.within)] == chosen.within
        else colours.tint(colours.MAIN, 0.35)
        for member in members
    ]
    values = [member.value for member in members]
    return charts.ranking(
        [m.name for m in members], list(map(float, values)), list(map(formatting.number, values)), tones
    )


def _mix(mix: Mix, periods: list[Bucket], now: Measures) -> go.Figure:
    def shares(figures: Measures | None) -> dict[str, float]:
        found = {name: ratio(figures, part, mix.total) or 0.0 for name, part in mix.parts.items()}
        rest = figures[mix.total] - sum(figures[part] for part in mix.parts.values()) if figures else 0
        return {
            **found,
            "Other or unknown": float(rest / figures[mix.total]) if figures and rest > 0 else 0.0,
        }

    figure, by_period = go.Figure(), [shares(period.figures) for period in periods]
    tones = dict(zip(mix.parts, colours.SERIES, strict=False))
    for name, share in shares(now).items():
        if share or name in mix.parts:
            figure.add_bar(
                x=[period.whole.first for period in periods],
                y=[each[name] for each in by_period],
                name=f"{charts.label(name)} {share:.1%}",
                marker_color=tones.get(name, colours.NEUTRAL),
                customdata=[[charts.label(name), _name(period)] for period in periods],
                hovertemplate="%{customdata[0]}, %{customdata[1]}: %{y:.1%}<extra></extra>",
            )
    _with_ticks(figure, periods)
    return figure.update_layout(barmode="stack", bargap=0.15, showlegend=True).update_yaxes(tickformat=".0%")


def _rates(
    rates: dict[str, tuple[str, str]], periods: list[Bucket], now: Measures, before: Measures | None
) -> go.Figure:
    """Shows the cards, and gives the chart that belongs under them."""
    layout.section("Rates", "Change in points on the period before.")
    cards, figure = [], go.Figure()
    for (name, pair), tone in zip(rates.items(), colours.SERIES * len(rates), strict=False):
        rate, earlier = ratio(now, *pair), ratio(before, *pair)
        moved = (
            ""
            if rate is None or earlier is None
            else _moved(rate - earlier, f"{abs(rate - earlier) * 100:.1f}")
        )
        cards.append(layout.Card(name, "–" if rate is None else f"{rate:.1%}", highlight=moved))
        figure.add_scatter(
            x=[period.whole.first for period in periods],
            y=[ratio(period.figures, *pair) for period in periods],
            name=charts.label(name),
            mode="lines+markers",
            marker_size=3,
            line={"color": tone, "width": 1.5},
        )
    layout.cards(cards, small=True)
    figure.update_layout(hovermode="x unified").update_yaxes(
        tickformat=".0%", hoverformat=".1%", rangemode="tozero"
    )
    return _with_ticks(figure, periods)
