"""The Columns tab: a profile of each column, in one HTML table because hundreds of charts would be slow."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from html import escape

import streamlit as st

from sqlkit.checks.check import CheckResult
from sqlkit.output.exports import as_text
from sqlkit.output.text import format_distinct_count, format_percent, pluralize, shorten
from sqlkit.qa.findings import inspect_table
from sqlkit.qa.profile import ColumnProfile, profile
from sqlkit.qa.roles import ROLES, Roles, chosen_roles
from sqlkit.table_range import TableRange
from sqlkit.ui import colours, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.qa import check_form
from sqlkit.ui.qa.findings import show_no_rows

_HEADINGS = ("Column", "NULL", "Empty or zero", "Distinct", "Min, max", "Values")
_ORDERS = {"flagged": "Flagged first", "table": "Table order", "nulls": "Most NULL"}
_AUTOMATIC = "let QA decide"
_MAX_FLAGS = 3
_MAX_TOP_VALUES = 3
_MAX_TEXT_LENGTH = 22


def show(table_range: TableRange) -> None:
    table_profile = profile(table_range)
    if not table_profile.rows:
        show_no_rows(table_range)
        return
    inspection = inspect_table(table_range)
    flagged, chosen = inspection.flagged, chosen_roles(table_range)
    with st.container(horizontal=True, vertical_alignment="center"):
        matches = search_box()
        order = url_widgets.segments("Order", "order", _ORDERS)
        _role_form(table_range, inspection.roles)
        check_form.offer_for_columns(table_range, table_profile.columns)
        listed = [
            column for column in table_profile.columns if matches(f"{column.name} {column.column.comment}")
        ]
        has_estimates = any(column.distinct_is != "exact" for column in listed)
        exactness = (
            "≈ is an estimate, and ≥ a count in a sample." if has_estimates else "All counts are exact."
        )
        counts = f"{pluralize(len(listed), 'column')}, {sum(c.name in flagged for c in listed):,} flagged"
        st.caption(f"{counts}, {pluralize(table_profile.rows, 'row')}. {exactness}")
    write_buttons.show_error("role")
    if not listed:
        layout.empty_state("No column has that name or comment", "Clear the search to see them all.")
        return
    head = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    if order != "table":
        listed.sort(key=lambda column: -column.nulls if order == "nulls" else column.name not in flagged)
    roles = {name: f"{role}{' (set)' * (name in chosen)}" for name, role in inspection.roles.items()}
    body = "".join(
        _row(column, roles.get(column.name, ""), flagged.get(column.name, ())) for column in listed
    )
    st.html(f'<table class="sk-profile"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>')


def _role_form(table_range: TableRange, roles: Roles) -> None:
    if page_context.role_refusal():
        return
    table, workspace = table_range.table.name, page_context.workspace()
    with st.popover("Correct a role", icon=":material/edit:"), st.form(f"role_{table}", border=False):
        st.caption("A measure is added up, a code is followed by value, and keys and text by their form.")
        column = st.selectbox("Column", list(roles), format_func=lambda name: f"{name} ({roles.get(name)})")
        role = st.selectbox("Role", [*ROLES, _AUTOMATIC])
        run_action = write_buttons.action_runner("role")
        if write_buttons.clicked("Save the role", "role", table, st.form_submit_button) and column:
            run_action(partial(workspace.set_role, table, column, None if role == _AUTOMATIC else role))
            st.rerun()


def search_box() -> Callable[[str], bool]:
    """Show a search box, and return a function that tests whether a text matches the search."""
    style = {"placeholder": "Find a column", "label_visibility": "collapsed", "width": 220}
    search = url_widgets.text("Find a column", "find", "", icon=":material/search:", **style).strip().lower()
    return lambda text: search in text.lower()


def _row(column: ColumnProfile, role: str, flags: Sequence[CheckResult]) -> str:
    by_check = {result.check: result for result in flags}
    tags = [
        _tag(check.replace("_", " "), colours.BAD if result.blocks else colours.CAUTION, result.message)
        for check, result in list(by_check.items())[:_MAX_FLAGS]
    ]
    tags += [_tag(fact, colours.NEUTRAL) for fact in ("constant", "masked") if getattr(column, fact)]
    description = " · ".join(filter(None, [column.column.formatted_type, role, column.column.comment]))
    blanks, blank = (column.empties, "empty") if column.zeros is None else (column.zeros, "zero")
    cells = [
        f"<b>{escape(column.name)}</b> {' '.join(tags)}<small>{_text(description, 52)}</small>",
        _share(column.share(column.nulls)),
        _share(column.share(blanks), blank),
        format_distinct_count(column.distinct, column.distinct_is),
        "<br>".join(_text(_format_value(end)) for end in (column.minimum, column.maximum) if end is not None),
        _histogram(column.histogram) if column.histogram else _top_values(column),
    ]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _tag(text: str, colour: str, tooltip: str = "") -> str:
    return f'<span class="sk-tag" style="--tone: {colour}" title="{escape(tooltip)}">{escape(text)}</span>'


def _text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    tooltip = f' title="{escape(text)}"' if len(text) > max_length else ""
    return f"<span{tooltip}>{escape(shorten(text, max_length))}</span>"


def _format_value(value: object) -> str:
    if isinstance(value, str):
        return value if value and value == value.strip() else f"'{value}'"
    if isinstance(value, float):
        return f"{value:,.15g}"
    # A whole number may be a year or an id, so it gets no separators.
    return f"{value:,}" if isinstance(value, Decimal) and "." in str(value) else as_text(value)


def _share(share: float | None, suffix: str = "") -> str:
    if not share:
        return "" if share is None else '<span class="sk-none">0%</span>'
    meter = f'<div class="sk-meter"><i style="width: {share:.1%}"></i></div>'
    return f"{escape(format_percent(share))} {suffix}{meter}"


def _histogram(counts: list[int]) -> str:
    highest = max(*counts, 1)
    bars = "".join(
        f'<i title="{n:,}" style="height: {max(n / highest, 0.05 * bool(n)):.0%}"></i>' for n in counts
    )
    return f'<div class="sk-bars" role="img" aria-label="Histogram">{bars}</div>'


def _top_values(column: ColumnProfile) -> str:
    sampled = "<small>in a sample</small>" * (column.sample < 1)
    if column.top[1:] and column.top[0][1] == 1 and not column.variants:
        return f'<span class="sk-none">No value repeats</span>{sampled}'
    variants = [(variant.value, variant.rows) for variant in column.variants[:1]]
    common = [pair for pair in column.top if pair not in variants][: _MAX_TOP_VALUES - len(variants)]
    lines = []
    for value, rows in common + variants:
        share = min(rows / (column.rows * column.sample), 1)
        colour = colours.CAUTION if (value, rows) in variants else colours.MAIN
        style = f"--share: {share:.1%}; --tone: {colours.tint(colour, 0.25)}"
        text, percent = _text(_format_value(value), 26), escape(format_percent(share))
        lines.append(f'<div class="sk-value" style="{style}">{text}<span>{percent}</span></div>')
    return "".join(lines) + sampled
