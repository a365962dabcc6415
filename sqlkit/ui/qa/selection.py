"""The page's heading, where the user chooses a table and a range of its partitions."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.sql.periods import is_open_end
from sqlkit.sql.tables import Table, short_name
from sqlkit.table_range import TableRange, describe_table, find_table_range
from sqlkit.tasks import read_tasks
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import layout, page_context, url_widgets
from sqlkit.ui.qa.data import partition_values

# A cluster's table may hold years of rows, so by default only its last partitions are scanned.
_DEFAULT_PARTITIONS = 92
# These URL parameters are cleared when the table or the range changes.
_RANGE_PARAMS = "finding run column"


def choose() -> TableRange:
    st.html(Path(__file__).with_name("style.css"))
    project = page_context.project()
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.header("Table QA")
        stored = page_context.stored_tables() if project.capabilities.cheap_queries else []
        in_url = url_widgets.params().get("table", "").strip()
        names = sorted({*map(short_name, [*project.tables, *stored]), in_url} - {""})
        rollups = (task for task in read_tasks(project).values() if isinstance(task, RollupTask))
        name = url_widgets.select(
            "Table",
            "table",
            {value: value for value in names},
            next((task.target.short_name for task in rollups), None),
            resets=f"from to find {_RANGE_PARAMS}",
            accept_new_options=True,
            label_visibility="collapsed",
            placeholder="database.table",
            width=300,
        )
        range_box = st.container(horizontal=True, vertical_alignment="center", width="content", gap="xsmall")
    if not names:
        layout.empty_state("No table yet", "Type the name of one above, or define one in the tables folder.")
        st.stop()
    table_range = find_range(name)
    if not table_range.partition_column:
        return table_range
    with range_box:
        return table_range.between(*_choose_range(table_range))


def find_range(name: str) -> TableRange:
    return find_table_range(page_context.project(), name, page_context.fetch_unmasked, _describe)


def _describe(name: str) -> Table:
    return page_context.cached_metadata(
        ("described", name), lambda project, engine: describe_table(project, engine, name)
    )


def _choose_range(table_range: TableRange) -> tuple[str | None, str | None]:
    known, default = page_context.partitions(table_range.table), ""
    if known is None:
        known = partition_values(table_range, page_context.fetch)
    period = table_range.period
    partitions = sorted(
        {value for value in known if value and (not period or period.matches(value) or is_open_end(value))},
        key=table_range.rank,
    )
    if not table_range.project.capabilities.cheap_queries and len(partitions) > _DEFAULT_PARTITIONS:
        default = partitions[-_DEFAULT_PARTITIONS]

    def choose_end(label: str, name: str, open_label: str, default: str) -> str | None:
        in_url = url_widgets.params().get(name, "")
        with suppress(InputError):
            if in_url and period and (end := period.ends(in_url)[name == "to"]) != in_url:
                url_widgets.set_params(**{name: (in_url := end)})
        options = {
            "": open_label,
            **{value: value for value in sorted({*partitions, in_url} - {""}, key=table_range.rank)},
        }
        style = {"accept_new_options": True, "label_visibility": "collapsed", "width": 170}
        return url_widgets.select(label, name, options, default, _RANGE_PARAMS, **style) or None

    first = choose_end("From", "from", "The start", default)
    st.caption("to", width="content")
    return first, choose_end("To", "to", "The end", "")
