"""The controls of the Explain page: a table, a column, a partition, and what to compare it with."""

import streamlit as st

from sqlkit.qa.explain.explainer import Question
from sqlkit.qa.explain.explanation import format_where
from sqlkit.sql.tables import full_name, short_name
from sqlkit.sql.types import is_number
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.explain import link

_RESETS = "run where through"


def choose() -> Question | None:
    """Show the controls, and return the question. If it is not complete, say what is missing."""
    project, params = page_context.project(), url_widgets.params()
    names = sorted({*map(short_name, project.tables), *filter(None, [params.get("table")])})
    if not names:
        layout.empty_state("No table yet", "Define one in the tables folder, or import a file.")
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = {name: name for name in names}
        table = url_widgets.select("Table", "table", options, resets=f"{_RESETS} column partition against")
        defined = project.tables.get(full_name(table))
        columns = sorted(defined.columns if defined else (), key=lambda column: not is_number(column.type))
        labels = {
            "": "Rows",
            **{c.name: c.label for c in columns if defined and c.name not in defined.partition_by},
        }
        if (named := params.get("column", "")) not in labels:
            labels[named] = named
        column = url_widgets.select("Figure", "column", labels, resets="run")
        partition = url_widgets.text("Partition", "partition", "run through", width=150).strip()
        through = url_widgets.text(
            "Through", "through", "run", width=150, placeholder="Only that one"
        ).strip()
        against = url_widgets.text(
            "Compare with", "against", "run", width=150, placeholder="The usual"
        ).strip()
    if where := link.where_in_url():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(formatting.escape(f"Only the rows with {format_where(where)}."), width="content")
            st.button(
                "Take all rows", type="tertiary", on_click=url_widgets.set_params, kwargs={"where": None}
            )
    if not partition:
        layout.empty_state(
            "Which partition is off?", "Type it above, or click a figure on the QA or Sales page."
        )
        return None
    return Question(table, column or None, partition, through or None, against or None, where)
