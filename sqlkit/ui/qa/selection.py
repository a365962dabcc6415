"""The page's heading: which table is looked at, and which of its partitions."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.tables import Table, short_name
from sqlkit.table_range import TableRange, describe_table, find_table_range
from sqlkit.tasks import read_tasks
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import layout, page_context, url_widgets

# A cluster's table may hold years, and a scan of them all is not for a first look.
_USUAL_PARTITIONS = 92
_OF_ONE_RANGE = "finding run column"


def choose() -> TableRange:
    st.html(Path(__file__).with_name("style.css"))
    project = page_context.project()
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.header("Table QA")
        stored = page_context.stored_tables() if project.capabilities.cheap_queries else []
        given = url_widgets.params().get("table", "").strip()
        names = sorted({*map(short_name, [*project.tables, *stored]), given} - {""})
        rollups = (task for task in read_tasks(project).values() if isinstance(task, RollupTask))
        name = url_widgets.select(
            "Table",
            "table",
            {each: each for each in names},
            next((task.target.short_name for task in rollups), None),
            resets=f"from to find {_OF_ONE_RANGE}",
            accept_new_options=True,
            label_visibility="collapsed",
            placeholder="database.table",
            width=300,
        )
        ends = st.container(horizontal=True, vertical_alignment="center", width="content", gap="xsmall")
    if not names:
        layout.empty_state("No table yet", "Type the name of one above, or define one in the tables folder.")
        st.stop()
    table_range = find_table_range(project, name, page_context.fetch_unmasked, _describe)
    if not table_range.partition_column:
        return table_range
    with ends:
        return table_range.between(*_range(table_range))


def _describe(name: str) -> Table:
    return page_context.cached_metadata(
        ("described", name), lambda project, engine: describe_table(project, engine, name)
    )


def _range(table_range: TableRange) -> tuple[str | None, str | None]:
    known, usual = page_context.partitions(table_range.table), ""
    if known is None:
        known = page_context.fetch(
            build.select([table_range.partition_label], table_range.table.name).distinct()
        )[0].to_pylist()
    period = table_range.period
    listed = sorted(
        {each for each in known if each and (not period or period.matches(each))}, key=table_range.rank
    )
    if not table_range.project.embedded and len(listed) > _USUAL_PARTITIONS:
        usual = listed[-_USUAL_PARTITIONS]

    def end(label: str, name: str, open_end: str, usual: str) -> str | None:
        given = url_widgets.params().get(name, "")
        with suppress(InputError):
            if given and period and period.normalize(given) != given:
                url_widgets.set_params(**{name: (given := period.normalize(given))})
        options = {
            "": open_end,
            **{each: each for each in sorted({*listed, given} - {""}, key=table_range.rank)},
        }
        more = {"accept_new_options": True, "label_visibility": "collapsed", "width": 150}
        return url_widgets.select(label, name, options, usual, _OF_ONE_RANGE, **more) or None

    first = end("From", "from", "The start", usual)
    st.caption("to", width="content")
    return first, end("To", "to", "The end", "")
