"""The Sample tab of a table, with filters and a choice of columns."""

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.sample import (
    NULL_OPERATORS,
    OPERATORS,
    SAMPLE_ROWS,
    SampleFilter,
    allowed_operators,
    sample,
)
from sqlkit.ui.catalog.data.table_details import TableDetails

_ANY = "*"
_MAX_PARTITION_OPTIONS = 2_000


def show(details: TableDetails) -> None:
    names, filter_texts = details.table.names, url_widgets.param_values("filter")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        filters = _choose_partition(details)
        columns = url_widgets.multiselect("Columns", "columns", names, placeholder=f"All {len(names):,}")
        with st.popover("Add a filter", icon=":material/filter_list:", key=f"filter_{len(filter_texts)}"):
            _show_filter_form(details, filter_texts)
    filters += _show_filters(details, filter_texts)
    rows = sample(page_context.fetch, details, columns, filters)
    if not rows.num_rows:
        hint = "Remove a filter, or choose another partition." if filters else "This table is empty."
        layout.empty_state("No rows match" if filters else "No rows", hint)
        return
    note = f"The first {SAMPLE_ROWS} rows that the engine found; not a random choice."
    if rows.num_rows <= SAMPLE_ROWS:
        note = f"All {pluralize(rows.num_rows, 'matching row' if filters else 'row')}."
    if masked := [name for name in details.sensitive if name in rows.column_names]:
        note += f" Masked as sensitive: {', '.join(masked)}."
    layout.header("Rows", note, 3, "Sample", colours.CAUTION)
    grids.rows_grid(rows.slice(0, SAMPLE_ROWS))


def _choose_partition(details: TableDetails) -> list[SampleFilter]:
    if not (values := details.partition_values):
        return []
    column = details.table.partition_by[0]
    in_url = [value for value in values if value == url_widgets.params().get("partition")]
    options = {_ANY: "Any", **{value: value for value in [*values[::-1][:_MAX_PARTITION_OPTIONS], *in_url]}}
    # On a cluster, a filter that few rows pass would scan every partition.
    default = _ANY if page_context.capabilities().cheap_queries else values[-1]
    chosen = url_widgets.select(f"Partition ({column})", "partition", options, default, width=200)
    return [] if chosen == _ANY else [SampleFilter(column, "eq", chosen)]


def _show_filters(details: TableDetails, filter_texts: list[str]) -> list[SampleFilter]:
    """Show each filter as a button that removes it, and return the filters.

    An invalid filter stops the page, because ignoring it would show rows that the user did not request.
    """
    filters, errors = [], []
    with st.container(horizontal=True) if filter_texts else st.empty():
        for text in filter_texts:
            label = text
            try:
                sample_filter = SampleFilter.parse(text)
                label = sample_filter.label
                sample_filter.condition(details)
                filters.append(sample_filter)
            except InputError as error:
                errors.append(str(error))
            st.button(
                formatting.escape(label),
                f"drop_{text}",
                icon=":material/close:",
                on_click=url_widgets.set_params,
                kwargs={"filter": [other for other in filter_texts if other != text]},
            )
    if errors:
        layout.error("\n".join(errors))
        st.stop()
    return filters


def _show_filter_form(details: TableDetails, filter_texts: list[str]) -> None:
    table = details.table
    column = table.column(st.selectbox("Column", table.names, key=f"filter_column_{table.name}", width=280))
    operator = st.selectbox("Test", allowed_operators(details, column), format_func=OPERATORS.__getitem__)
    if column.name in details.sensitive:
        st.caption("Its values are masked, so you cannot filter by them.")
    with st.form("filter_form", border=False, clear_on_submit=True):
        value = "" if operator in NULL_OPERATORS else st.text_input("Value", max_chars=200)
        if st.form_submit_button("Filter", type="primary"):
            new_filter = SampleFilter(column.name, operator, value)
            try:
                new_filter.condition(details)
            except InputError as error:
                layout.error(str(error))
                return
            url_widgets.set_params(filter=[*filter_texts, new_filter.url_text])
            st.rerun()
