"""Every column at a glance, as one HTML table: hundreds of charts would be slow."""

from collections.abc import Callable
from decimal import Decimal
from html import escape

import streamlit as st

from sqlkit.output.exports import as_text
from sqlkit.output.text import format_distinct_count, format_percent, pluralize, shorten
from sqlkit.qa.profile import ColumnProfile, profile
from sqlkit.table_range import TableRange
from sqlkit.ui import colours, layout, url_widgets
from sqlkit.ui.qa.findings import show_no_rows

_HEADINGS = ("Column", "NULL", "Empty or zero", "Distinct", "Least, greatest", "Values")
_ORDERS: dict[str, tuple[str, Callable[[ColumnProfile], float]]] = {
    "flagged": ("Flagged first", lambda each: not each.flags),
    "table": ("Table order", lambda each: 0),
    "nulls": ("Most NULL", lambda each: -each.nulls),
}
_SHOWN_VALUES = 3
_LONGEST = 22


def show(table_range: TableRange) -> None:
    found = profile(table_range)
    if not found.rows:
        show_no_rows(table_range)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        matches = finder()
        order = url_widgets.segments("Order", "order", {name: label for name, (label, _) in _ORDERS.items()})
        listed = [each for each in found.columns if matches(f"{each.name} {each.column.comment}")]
        rough = any(each.distinct_is != "exact" for each in listed)
        exactness = "≈ is an estimate, and ≥ a count in a sample." if rough else "All counts are exact."
        st.caption(f"{pluralize(len(listed), 'column')}, {pluralize(found.rows, 'row')}. {exactness}")
    if not listed:
        layout.empty_state("No column has that name or comment", "Clear the search to see them all.")
        return
    head = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    body = "".join(map(_row, sorted(listed, key=_ORDERS[order][1])))
    st.html(f'<table class="sk-profile"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>')


def finder() -> Callable[[str], bool]:
    """A search box, and the test of whether a text suits it."""
    more = {"placeholder": "Find a column", "label_visibility": "collapsed", "width": 220}
    sought = url_widgets.text("Find a column", "find", "", icon=":material/search:", **more).strip().lower()
    return lambda text: sought in text.lower()


def _row(column: ColumnProfile) -> str:
    tags = [_tag(flag, colours.NEUTRAL if flag == "constant" else colours.CAUTION) for flag in column.flags]
    tags += [_tag("masked", colours.NEUTRAL)] * column.masked
    about = " · ".join(filter(None, [column.column.formatted_type, column.column.comment]))
    blanks, blank = (column.empties, "empty") if column.zeros is None else (column.zeros, "zero")
    cells = [
        f"<b>{escape(column.name)}</b> {' '.join(tags)}<small>{_text(about, 52)}</small>",
        _share(column.share(column.nulls)),
        _share(column.share(blanks), blank),
        format_distinct_count(column.distinct, column.distinct_is),
        "<br>".join(_text(_spelt(end)) for end in (column.minimum, column.maximum) if end is not None),
        _histogram(column.histogram) if column.histogram else _top_values(column),
    ]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _tag(text: str, tone: str) -> str:
    return f'<span class="sk-tag" style="--tone: {tone}">{text}</span>'


def _text(text: str, longest: int = _LONGEST) -> str:
    whole = f' title="{escape(text)}"' if len(text) > longest else ""
    return f"<span{whole}>{escape(shorten(text, longest))}</span>"


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return value if value and value == value.strip() else f"'{value}'"
    if isinstance(value, float):
        return f"{value:,.15g}"
    # A whole number may be a year or an id.
    return f"{value:,}" if isinstance(value, Decimal) and "." in str(value) else as_text(value)


def _share(share: float | None, of: str = "") -> str:
    if not share:
        return "" if share is None else '<span class="sk-none">0%</span>'
    return (
        f'{escape(format_percent(share))} {of}<div class="sk-meter"><i style="width: {share:.1%}"></i></div>'
    )


def _histogram(counts: list[int]) -> str:
    most = max(*counts, 1)
    bars = "".join(
        f'<i title="{n:,}" style="height: {max(n / most, 0.05 * bool(n)):.0%}"></i>' for n in counts
    )
    return f'<div class="sk-bars" role="img" aria-label="Histogram">{bars}</div>'


def _top_values(column: ColumnProfile) -> str:
    sampled = "<small>in a sample</small>" * (column.sample < 1)
    if column.top[1:] and column.top[0][1] == 1 and not column.variants:
        return f'<span class="sk-none">No value repeats</span>{sampled}'
    odd = [(each.value, each.rows) for each in column.variants[:1]]
    pairs = [*(each for each in column.top if each not in odd)][: _SHOWN_VALUES - len(odd)] + odd
    lines = []
    for value, rows in pairs:
        share = min(rows / (column.rows * column.sample), 1)
        tone = colours.CAUTION if (value, rows) in odd else colours.MAIN
        style = f"--share: {share:.1%}; --tone: {colours.tint(tone, 0.25)}"
        figure = escape(format_percent(share))
        lines.append(
            f'<div class="sk-value" style="{style}">{_text(_spelt(value), 26)}<span>{figure}</span></div>'
        )
    return "".join(lines) + sampled
