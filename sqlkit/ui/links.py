"""Links between pages, which keep the connection."""

from typing import Any

import streamlit as st

from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, url_state, url_widgets


def page(name: str, label: str, choices: dict[str, object] | None = None, **more: Any) -> None:
    """`label` is Markdown."""
    asked = {**(choices or {}), "connection": url_widgets.params().get("connection")}
    query = {key: str(value) for key, value in asked.items() if value}
    st.page_link(f"pages/{name}.py", label=label, query_params=url_state.link_to(name, query), **more)


def importing(table: str = "") -> None:
    """The way out of a page that is empty for want of rows."""
    label = formatting.escape(f"Import a file into {table}" if table else "Import a file")
    page("import_file", label, {"table": table}, icon=":material/upload_file:")


def table(name: str, **more: Any) -> None:
    page(
        "catalog",
        f"**{formatting.escape(short_name(name))}**",
        {"table": short_name(name)},
        icon=":material/table:",
        **more,
    )
