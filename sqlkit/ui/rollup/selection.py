"""The controls at the top of the page: a group, a measure, dates, and the member that was drilled into."""

from dataclasses import dataclass
from datetime import timedelta

import msgspec
import streamlit as st

from sqlkit.sql.periods import MAX_RANGE
from sqlkit.ui import formatting, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.comparison import Comparison
from sqlkit.ui.rollup.data import EVERYTHING, GRAINS, UNKNOWN, MemberPath, RollupMetrics

_DEFAULT_DAYS = 90
_COMPARISONS = {"before": "Period before", "year": "Year before", "dates": "Other dates"}


@dataclass(frozen=True)
class Selection:
    group: str
    measure: str
    span: DateRange
    within: MemberPath
    against: Comparison

    @property
    def spans(self) -> tuple[DateRange, DateRange]:
        return self.span, self.against.span


def choose(metrics: RollupMetrics, available: DateRange) -> Selection:
    task, label = metrics.task, formatting.column_labels(metrics.task.target)
    groups = {name: f"{group_label(metrics, name)} ({name})" for name in task.groups}
    default_group = next((name for name in groups if name != task.total_group), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        resets = "within member figure"
        group = url_widgets.select(label[task.group_column], "group", groups, default_group, resets)
        measures = {name: label[name] for name in task.measures}
        measure = url_widgets.select("Measure", "measure", measures, resets="figure")
        default_first = max(available.first, available.last - timedelta(_DEFAULT_DAYS - 1))
        span = DateRange(
            url_widgets.day("From", "from", default_first, "figure", width=140),
            url_widgets.day("To", "to", available.last, "figure", width=140),
        )
        kind = url_widgets.select("Against", "compare", _COMPARISONS, width=160)
    _require_valid(span, "From", "To")
    chosen = Selection(group, measure, span, _member_in_url(metrics, group), _choose_comparison(kind, span))
    if chosen.within:
        _show_breadcrumbs(metrics, chosen)
    return chosen


def group_label(metrics: RollupMetrics, group: str) -> str:
    levels = metrics.task.groups[group]
    return metrics.task.target.column(levels[-1].name or levels[-1].id).label if levels else EVERYTHING


def go_to(group: str, within: MemberPath) -> None:
    url_widgets.set_params(group=group, within=as_json(within) if within else None, member=None, figure=None)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def choose_grain(span: DateRange, max_days: int = 120, max_weeks: int = 104) -> str:
    default = "day" if span.days <= max_days else "week" if span.days <= max_weeks * 7 + 2 else "month"
    return url_widgets.segments("Grain", "grain", {name: name.capitalize() for name in GRAINS}, default)


def _choose_comparison(kind: str, span: DateRange) -> Comparison:
    if kind != "dates":
        return Comparison.year_before(span) if kind == "year" else Comparison.period_before(span)
    with st.container(horizontal=True, horizontal_alignment="right"):
        other = DateRange(
            url_widgets.day("Compare from", "compare_from", span.before.first, width=140),
            url_widgets.day("Compare to", "compare_to", span.before.last, width=140),
        )
    _require_valid(other, "Compare from", "Compare to")
    return Comparison.chosen(span, other)


def _require_valid(span: DateRange, first: str, last: str) -> None:
    if span.days < 1:
        _stop_with_error(f"{first}, {span.first}, is after {last}, {span.last}. Change one of them.")
    if span.days > MAX_RANGE:
        _stop_with_error(f"The dates cover {span.days:,} days; the limit is {MAX_RANGE:,}.")


def _stop_with_error(reason: str) -> None:
    st.error(reason, icon=":material/error:")
    st.stop()


def _member_in_url(metrics: RollupMetrics, group: str) -> MemberPath:
    try:
        path = msgspec.json.decode(url_widgets.params().get("within", "[]"), type=tuple[str | None, ...])
    except msgspec.DecodeError:
        return ()
    fits = len(path) <= len(metrics.task.groups[group]) and metrics.ancestor(group, len(path))
    return path if fits else ()


def _show_breadcrumbs(metrics: RollupMetrics, chosen: Selection) -> None:
    """Show the path to the chosen member, with a button for each level above it."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for depth in range(len(chosen.within) + 1):
            path, name = chosen.within[:depth], EVERYTHING
            if depth and (group := metrics.ancestor(chosen.group, depth)):
                members = metrics.members(group, path, chosen.span.with_before, chosen.measure, 1)
                name = members[0].name if members else path[-1] or UNKNOWN
            if depth == len(chosen.within):
                st.markdown(f"**{formatting.escape(name)}**", width="content")
            elif below := metrics.ancestor(chosen.group, depth + 1):
                st.button(
                    formatting.escape(name),
                    f"up_{depth}",
                    on_click=go_to,
                    args=(below, path),
                    type="tertiary",
                )
                st.markdown(":material/chevron_right:", width="content")
