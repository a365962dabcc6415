"""A section for any page: choose a column of a table, and see where it comes from and what it feeds."""

from collections.abc import Sequence

import pyarrow as pa
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.sql.analysis.column_flow import ANY, ColumnRef
from sqlkit.sql.tables import short_name
from sqlkit.sql.types import is_number
from sqlkit.tasks.column_lineage import ReachedColumn
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets

_MAX_STEPS_LISTED = 15


def show(table: str, param: str = "column") -> None:
    """Show the lineage of a column of `table`, a full name. The URL keeps the column under `param`."""
    lineage, defined = page_context.snapshot().column_lineage(), page_context.project().tables.get(table)
    names = defined.names if defined else lineage.columns(table) or lineage.columns_used(table)
    layout.section("Column lineage", "Read from the tasks' SQL.")
    if not names:
        st.caption("No task or view of this workspace names its columns.")
        return
    columns = defined.columns if defined else ()
    labels = {name.lower(): name for name in names}
    labels |= {c.name.lower(): f"{c.name} · {c.comment}" for c in columns if c.comment}
    amounts = (c.name.lower() for c in columns if is_number(c.type) and not pa.types.is_integer(c.type))
    column = url_widgets.select(
        "Column", param, labels, next(amounts, None), width=420, label_visibility="collapsed"
    )
    left, right = (side.container(border=True, gap="xsmall", height="stretch") for side in st.columns(2))
    with left:
        layout.section("Comes from")
        _show_side(lineage.upstream(table, column), False, "No task or view computes it from another column.")
    with right:
        layout.section("Feeds")
        _show_side(lineage.downstream(table, column), True, "No task or view reads it.")
    for note in lineage.notes:
        st.caption(formatting.escape(note))


def _show_side(reached: Sequence[ReachedColumn], downstream: bool, if_empty: str) -> None:
    values = [found for found in reached if found.use == "value"]
    for found in values[:_MAX_STEPS_LISTED]:
        _show_step(found, downstream)
    if not values:
        st.caption("No value flows this way." if reached else if_empty)
    conditions = pluralize(len(reached) - len(values), "column")
    groups = {
        pluralize(len(values) - _MAX_STEPS_LISTED, "more column"): values[_MAX_STEPS_LISTED:],
        f"Only through a filter, a join or a grouping: {conditions}": reached[len(values) :],
    }
    for title, others in groups.items():
        if others:
            with st.expander(title):
                grids.grid(pa.Table.from_pylist(list(map(_format_row, others))))


def _show_step(found: ReachedColumn, downstream: bool) -> None:
    edge, name = found.edge, short_name(found.table)
    label = f"{formatting.escape(name)} · **{formatting.escape(found.column)}**"
    # The table of an extract's source is not in the catalog.
    if ":" in name or found.column == ANY:
        st.markdown(f":material/database: {label}")
    else:
        params: dict[str, object] = {"table": name, "view": "lineage", "column": found.column.lower()}
        layout.page_link("catalog", label, params, icon=":material/table:")
    verb = "Computed" if edge.link.steps else "Copied"
    step = f"{verb} from {_format(edge.source)}" if downstream else f"{verb} into {_format(edge.target)}"
    st.caption(formatting.escape(f"{step}, by the task {edge.task}" if edge.task else step))
    if edge.link.steps:
        st.code(edge.link.expression, "sql", wrap_lines=True)


def _format_row(found: ReachedColumn) -> dict[str, str]:
    link = found.edge.link
    return {
        "Column": f"{short_name(found.table)}.{found.column}",
        "Expression": link.expression.replace("\n", "; ") or ("Copied" if link.is_value else "Chooses rows"),
        "Task": found.edge.task or "",
    }


def _format(column: ColumnRef) -> str:
    return f"{column.table.rpartition('.')[2]}.{column.column}"
