"""The Lines tab: the source lines behind one figure, and the links that lead to it."""

from contextlib import suppress
from datetime import date
from urllib.parse import urlencode

import msgspec
import streamlit as st

from sqlkit.output.text import join_names
from sqlkit.qa.explain.explainer import Question
from sqlkit.sql.periods import MAX_RANGE
from sqlkit.staging.totals import Number
from sqlkit.ui import formatting, grids, layout, url_state, url_widgets
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.explain import link as explain_link
from sqlkit.ui.rollup.data import UNKNOWN, MemberPath, RollupMetrics, line_value
from sqlkit.ui.rollup.figures import agree
from sqlkit.ui.rollup.selection import Selection, as_json

_MAX_NAMED = 5
_ICON = ":material/list:"
_FUNCTIONS = {"sum": "the sum", "min": "the least", "max": "the greatest", "avg": "the average"}


class Figure(msgspec.Struct, frozen=True, array_like=True):
    """One number on the page: a measure of one member over some days."""

    measure: str
    group: str
    path: MemberPath
    first: date
    last: date

    @property
    def span(self) -> DateRange:
        return DateRange(self.first, self.last)

    @property
    def text(self) -> str:
        """The value of the URL's parameter `figure`."""
        return as_json(self)

    @property
    def url(self) -> str:
        params = {**url_state.current().params, "view": ["lines"], "figure": [self.text]}
        return f"?{urlencode(params, doseq=True)}"


def figure_of(metrics: RollupMetrics, chosen: Selection, measure: str, span: DateRange) -> Figure:
    """Return a figure of the member that was drilled into."""
    group = metrics.ancestor(chosen.group, len(chosen.within)) or metrics.task.total_group
    return Figure(measure, group, chosen.within, span.first, span.last)


def question_about(metrics: RollupMetrics, figure: Figure) -> Question:
    task = metrics.task
    assert task.period
    members = {level.id: id for level, id in zip(task.groups[figure.group], figure.path, strict=True)}
    first, last = map(task.period.format, (figure.first, figure.last))
    where = {task.group_column: figure.group, **members} if members else {}
    return Question(task.target.short_name, figure.measure, first, last, where=where)


def open_lines(figure_text: str) -> None:
    url_widgets.set_params(view="lines", figure=figure_text)


def offer(metrics: RollupMetrics, figure: Figure | None) -> None:
    """Above a grid, offer the lines behind its selected cell."""
    if not figure:
        # It is as high as the other button, so that the grid does not move under the pointer.
        st.button("Select a figure to open its lines", icon=_ICON, type="tertiary", disabled=True)
        return
    label = f":primary[**Open the lines behind** {formatting.escape(_title(metrics, figure))}]"
    key = url_state.bind(
        "open_lines", False, lambda clicked: open_lines(figure.text) if clicked else None, figure
    )
    with st.container(horizontal=True, vertical_alignment="center", height=40, border=False):
        st.button(label, key, icon=_ICON, type="tertiary")
        explain_link.show(question_about(metrics, figure), "Explain it")


def show(metrics: RollupMetrics, chosen: Selection) -> None:
    task, measure = metrics.task, (figure := _figure_in_url(metrics, chosen)).measure
    labels, rule = formatting.column_labels(task.target), metrics.rule(measure)
    layout.section(_title(metrics, figure), "The lines that the task's SELECT returns now.")
    days = sorted(day for day in metrics.by_day(task.total_group, (), figure.span) if day in figure.span)
    if not days:
        layout.empty_state(f"No rows from {figure.first} to {figure.last}", "Choose other dates.")
        return
    answer_box = st.container()
    key, periods = (figure.path, 0), [[day] for day in days]
    value = metrics.totals(figure.group, figure.path, [days], [measure], True).get(key, {}).get(measure)
    stored, current = (
        metrics.totals(figure.group, figure.path, periods, [measure], b) for b in (False, True)
    )
    changed = [
        day
        for n, day in enumerate(days)
        if not agree(*(side.get((figure.path, n), {}).get(measure) for side in (stored, current)))
    ]
    if changed:
        layout.warning(
            f"The stored figure differs on {join_names(list(map(str, changed)), _MAX_NAMED)}. "
            "The lines have changed or been deleted since the rows were built, or are masked for you."
        )
    elif value is not None:
        how = f"distinct {task.counted_by[measure]}" if measure in task.counts else _FUNCTIONS[rule.kind]
        st.markdown(f"**{format_value(value)}**: {formatting.escape(how)} in these lines.")
    ids = ("unknown" if id is None else id for id in figure.path)
    file_name = formatting.file_name(task.name, "lines", measure, *ids, figure.first, figure.last)
    query = metrics.lines(figure.group, figure.path, days, measure)
    labels = {name: label for name, label in labels.items() if name not in task.terms} | {
        line_value(measure): labels[measure]
    }
    grids.query_grid(query, labels, file_name, amounts=[line_value(measure)])
    with answer_box:
        explain_link.show_with_answer(question_about(metrics, figure))


def format_value(value: Number | None) -> str:
    return "–" if value is None else formatting.number(value)


def _title(metrics: RollupMetrics, figure: Figure) -> str:
    member = ""
    if figure.path:
        found = metrics.members(figure.group, figure.path, figure.span, figure.measure, 1)
        member = f" of {found[0].name if found else figure.path[-1] or UNKNOWN}"
    return f"{metrics.task.target.column(figure.measure).label}{member}, {figure.span}"


def _figure_in_url(metrics: RollupMetrics, chosen: Selection) -> Figure:
    """Return the figure that was clicked, or else the total of the chosen measure and dates."""
    task = metrics.task
    with suppress(msgspec.DecodeError):
        figure = msgspec.json.decode(url_widgets.params().get("figure", ""), type=Figure)
        is_member = figure.group in task.groups and len(figure.path) == len(task.groups[figure.group])
        if is_member and figure.measure in task.measures and 0 < figure.span.days <= MAX_RANGE:
            return figure
    return figure_of(metrics, chosen, chosen.measure, chosen.span)
