"""The Partitions tab of a table, and its row counts."""

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.masking import mask_columns
from sqlkit.output.text import pluralize
from sqlkit.sql.slices import Partition, partition_label
from sqlkit.ui import charts, colours, grids, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.table_details import TableDetails, row_counts

_PARTITIONS_COUNTED_BY_DEFAULT = 60
_MAX_BARS = 1_000


def counts_all_rows() -> bool:
    """Return whether to count the whole table. On a cluster that is a scan, so the user must request it."""
    return page_context.capabilities().cheap_queries or url_widgets.params().get("count") == "all"


def total_rows(details: TableDetails) -> int | None:
    if not counts_all_rows():
        return None
    return sum(row_counts(page_context.fetch_unmasked, details, details.partitions).values())


def show(details: TableDetails) -> None:
    table, partitions = details.table, details.partitions
    if not partitions:
        layout.empty_state("No partitions yet", "They appear once rows are loaded, or a task has run.")
        return
    to_count = partitions if counts_all_rows() else partitions[-_PARTITIONS_COUNTED_BY_DEFAULT:]
    counts = row_counts(page_context.fetch_unmasked, details, to_count)
    null_rows = counts.pop((), 0)
    summary = [f"{pluralize(sum(counts.values()), 'row')} in {pluralize(len(counts), 'partition')}"]
    if len(counts) < len(partitions):
        summary[0] += f", the last of {len(partitions):,}; the others are not counted"
    if empty := sum(not count for count in counts.values()):
        summary.append(f"{empty:,} empty")
    if null_rows:
        summary.append(f"{pluralize(null_rows, 'more row')} with NULL in a partition column")
    st.caption(" · ".join(summary))
    left, right = st.columns([2, 1])
    if not set(table.partition_by) & set(details.sensitive):
        with left:
            charts.draw(_bar_chart(counts), "Rows by partition", 300, _open_sample)
            st.caption("Click a bar for a sample of its rows.")
    newest_first = partitions[::-1]
    values = pa.table({name: [p[i] for p in newest_first] for i, name in enumerate(table.partition_by)})
    rows = mask_columns(values, details.sensitive).append_column(
        "Rows", [list(map(counts.get, newest_first))]
    )
    with right:
        grids.grid(rows, max_rows=9)


def _bar_chart(counts: dict[Partition, int]) -> go.Figure:
    partitions = list(counts)[-_MAX_BARS:]
    bars = go.Bar(
        x=[charts.label(partition_label(partition)) for partition in partitions],
        y=[counts[partition] for partition in partitions],
        customdata=[[partition[0]] for partition in partitions],
        marker_color=colours.MAIN,
        hovertemplate="%{x}: %{y:,} rows<extra></extra>",
    )
    return go.Figure(bars).update_xaxes(type="category", nticks=6, tickangle=0).update_yaxes(tickformat=",")


def _open_sample(partition_value: str) -> None:
    url_widgets.set_params(view="sample", partition=partition_value)
