"""Links between pages, which keep the connection."""

from typing import Any

import streamlit as st

from sqlkit.sql.tables import short_name
from sqlkit.ui import address
from sqlkit.ui.choices import given
from sqlkit.ui.words import plain


def page(name: str, label: str, choices: dict[str, object] | None = None, **more: Any) -> None:
    """`label` is Markdown."""
    asked = {**(choices or {}), "connection": given().get("connection")}
    query = {key: str(value) for key, value in asked.items() if value}
    st.page_link(f"pages/{name}.py", label=label, query_params=address.link_to(name, query), **more)


def table(name: str, **more: Any) -> None:
    page(
        "catalog",
        f"**{plain(short_name(name))}**",
        {"table": short_name(name)},
        icon=":material/table:",
        **more,
    )
