"""A sample of a table, with filters and a choice of columns."""

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.sample import SAMPLE_ROWS, TESTS, WITHOUT_VALUE, SampleFilter, sample, tests_for
from sqlkit.ui.catalog.data.table_details import TableDetails

_ANY = "*"
_MOST_OFFERED = 2_000


def show(details: TableDetails) -> None:
    table = details.table
    with st.container(horizontal=True, vertical_alignment="bottom"):
        filters = _choose_partition(details)
        names = url_widgets.multiselect(
            "Columns", "columns", table.names, placeholder=f"All {len(table.names):,}"
        )
        with st.popover("Add a filter", icon=":material/filter_list:", key=f"filter_{len(_given())}"):
            _add_filter(details)
    filters += _chosen_filters(details)
    rows = sample(page_context.fetch, details, names, filters)
    if not rows.num_rows:
        step = "Take a filter away, or choose another partition." if filters else "This table is empty."
        layout.empty_state("No rows match" if filters else "No rows", step)
        return
    note = f"The first {SAMPLE_ROWS} rows that the engine found; not a random choice."
    if rows.num_rows <= SAMPLE_ROWS:
        note = f"All {pluralize(rows.num_rows, 'matching row' if filters else 'row')}."
    if hidden := [name for name in details.sensitive if name in rows.column_names]:
        note += f" Masked as sensitive: {', '.join(hidden)}."
    layout.header("Rows", note, 3, "Sample", colours.CAUTION)
    grids.rows_grid(rows.slice(0, SAMPLE_ROWS))


def _choose_partition(details: TableDetails) -> list[SampleFilter]:
    if not (values := details.first_values):
        return []
    column = details.table.partition_by[0]
    asked = [value for value in values if value == url_widgets.params().get("partition")]
    options = {_ANY: "Any", **{value: value for value in [*values[::-1][:_MOST_OFFERED], *asked]}}
    # On a cluster, a filter that few rows pass would read every partition.
    usual = _ANY if page_context.connection().embedded else values[-1]
    chosen = url_widgets.select(f"Partition ({column})", "partition", options, usual, width=200)
    return [] if chosen == _ANY else [SampleFilter(column, "eq", chosen)]


def _given() -> list[str]:
    return url_widgets.param_values("filter")


def _keep(texts: list[str]) -> None:
    url_widgets.set_params(filter=texts)


def _chosen_filters(details: TableDetails) -> list[SampleFilter]:
    """Each as a button that takes it away. A wrong one stops the page: without it, other rows would show."""
    filters, errors = [], []
    with st.container(horizontal=True) if _given() else st.empty():
        for text in _given():
            label = text
            try:
                label = (each := SampleFilter.read(text)).words
                each.condition(details)
                filters.append(each)
            except InputError as error:
                errors.append(str(error))
            others = [other for other in _given() if other != text]
            st.button(
                formatting.escape(label),
                f"drop_{text}",
                icon=":material/close:",
                on_click=_keep,
                args=(others,),
            )
    if errors:
        st.error(formatting.escape("\n".join(errors)), icon=":material/error:")
        st.stop()
    return filters


def _add_filter(details: TableDetails) -> None:
    table = details.table
    column = table.column(st.selectbox("Column", table.names, key=f"filter_column_{table.name}", width=280))
    test = st.selectbox("Test", tests_for(details, column), format_func=TESTS.__getitem__)
    if column.name in details.sensitive:
        st.caption("Its values are masked, so they cannot be filtered by.")
    with st.form("filter_form", border=False, clear_on_submit=True):
        value = "" if test in WITHOUT_VALUE else st.text_input("Value", max_chars=200)
        if st.form_submit_button("Filter", type="primary"):
            added = SampleFilter(column.name, test, value)
            try:
                added.condition(details)
            except InputError as error:
                st.error(formatting.escape(str(error)), icon=":material/error:")
                return
            _keep([*_given(), added.text])
            st.rerun()
