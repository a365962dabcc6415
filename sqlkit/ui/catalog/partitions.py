"""A table's partitions, and their row counts."""

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.masking import mask_columns
from sqlkit.output.text import pluralize
from sqlkit.sql.slices import partition_label
from sqlkit.ui import charts, colours, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.table_details import TableDetails, row_counts

_COUNTED_UNASKED = 60
_MOST_BARS = 1_000


def counts_all() -> bool:
    """On a cluster, that scans the table, so someone must ask for it."""
    return page_context.connection().embedded or url_widgets.params().get("count") == "all"


def total(details: TableDetails) -> int | None:
    return (
        sum(row_counts(page_context.fetch_unmasked, details, details.partitions).values())
        if counts_all()
        else None
    )


def show(details: TableDetails) -> None:
    table, listed = details.table, details.partitions
    if not listed:
        layout.empty_state("No partitions yet", "They appear once rows are loaded, or a task has run.")
        return
    counts = row_counts(
        page_context.fetch_unmasked, details, listed if counts_all() else listed[-_COUNTED_UNASKED:]
    )
    strays = counts.pop((), 0)
    facts = [f"{pluralize(sum(counts.values()), 'row')} in {pluralize(len(counts), 'partition')}"]
    if len(counts) < len(listed):
        facts[0] += f", the last of {len(listed):,}; the others are not counted"
    if empty := sum(not count for count in counts.values()):
        facts.append(f"{empty:,} empty")
    if strays:
        facts.append(f"{pluralize(strays, 'more row')} with NULL in a partition column")
    st.caption(" · ".join(facts))
    left, right = st.columns([2, 1])
    if not set(table.partition_by) & set(details.sensitive):
        drawn = list(counts)[-_MOST_BARS:]
        bars = go.Bar(
            x=[charts.label(partition_label(each)) for each in drawn],
            y=[counts[each] for each in drawn],
            customdata=[[each[0]] for each in drawn],
            marker_color=colours.MAIN,
            hovertemplate="%{x}: %{y:,} rows<extra></extra>",
        )
        figure = (
            go.Figure(bars).update_xaxes(type="category", nticks=6, tickangle=0).update_yaxes(tickformat=",")
        )
        with left:
            charts.draw(
                figure, "Rows by partition", 300, lambda v: url_widgets.set_params(view="sample", partition=v)
            )
            st.caption("Click a bar for a sample of its rows.")
    newest = listed[::-1]
    values = pa.table({name: [each[n] for each in newest] for n, name in enumerate(table.partition_by)})
    rows = mask_columns(values, details.sensitive).append_column(
        "Rows", [[counts.get(each) for each in newest]]
    )
    with right:
        grids.grid(rows, max_rows=9)
