"""The Lineage section of the Overview page: the search, the tables to draw, and what is left out."""

from collections.abc import Callable, Sequence

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.sql.tables import full_name, short_name
from sqlkit.ui import layout, url_widgets
from sqlkit.ui.overview.graph import draw
from sqlkit.ui.overview.table_graph import TableGraph

_MAX_TABLES_DRAWN_WHOLE = 40
_MAX_NEEDING_ATTENTION = 5
_MAX_PER_STEP = 8
_DEPTHS = {"1": "1 step", "2": "2 steps", "3": "3 steps", "all": "All steps"}


def show(graph: TableGraph, open_task: Callable[[str], None]) -> None:
    layout.section("Lineage", "Read from the tasks' SQL. Click a table to see its partitions.")
    try:
        graph.lineage.require_no_cycle()
    except InputError as error:
        layout.warning(f"{error} A dashed link goes from right to left.")
    is_large, troubled = len(graph.nodes) > _MAX_TABLES_DRAWN_WHOLE, graph.needing_attention()
    with st.container(horizontal=True, vertical_alignment="center"):
        if focus := _choose_table(graph, is_large, bool(troubled)):
            tables, note = _choose_neighbours(graph, focus)
        elif is_large:
            tables, note = _around_trouble(graph, troubled)
        else:
            tables, note = set(graph.nodes), ""
    if left_out := len(graph.nodes) - len(tables):
        st.caption(
            f"{note} Left out: {left_out:,} of {pluralize(len(graph.nodes), 'table')}. "
            "A number such as +3 counts a table's neighbours that are left out."
        )

    def on_click(table: str) -> None:
        node = graph.nodes[table]
        if task := next((name for name in node.tasks if name in graph.lineage.tasks), None):
            open_task(task)
        else:
            # It has no calendar.
            url_widgets.set_params(table=short_name(table), every=None)

    draw(graph, tables, focus, on_click)


def _choose_table(graph: TableGraph, is_large: bool, has_trouble: bool) -> str:
    """Show the search. Return the full name of the table in focus, or "" if there is none."""
    options = {name: name for name in sorted(map(short_name, graph.nodes))}
    default = ""
    if is_large and not has_trouble:
        default = short_name(graph.busiest())
    else:
        options = {"": "Tables that need attention" if is_large else "All tables", **options}
    st.markdown(":material/search: Find a table", width="content")
    name = url_widgets.select(
        "Find a table", "table", options, default, "every", label_visibility="collapsed", width=420
    )
    return name and full_name(name)


def _choose_neighbours(graph: TableGraph, focus: str) -> tuple[set[str], str]:
    """Show the choice of depth. Return the tables to draw, and a sentence about them."""
    chosen = url_widgets.segments("Depth", "depth", _DEPTHS, "2")
    depth = len(graph.nodes) if chosen == "all" else int(chosen)
    every, some = graph.around([focus], depth), graph.around([focus], depth, _MAX_PER_STEP)
    if len(every) == 1:
        return every, "It has no known source, and no task reads it."
    neighbours = f"{pluralize(len(every) - 1, 'table')} upstream and downstream"
    if chosen != "all":
        neighbours += f" within {_DEPTHS[chosen]}"
    if some == every or url_widgets.toggle(f"Draw all {len(every) - 1:,}", "every"):
        return every, f"The {neighbours}."
    return some, f"{len(some) - 1} of the {neighbours}, the worst states first."


def _around_trouble(graph: TableGraph, troubled: Sequence[str]) -> tuple[set[str], str]:
    worst = troubled[:_MAX_NEEDING_ATTENTION]
    which = f"The worst {len(worst)} of the {len(troubled):,} tables" if worst != troubled else "The tables"
    return graph.around(worst, 1, _MAX_PER_STEP), f"{which} that need attention, with their neighbours."
