"""Carry a question in a URL, link to its explanation, and answer it in place."""

from contextlib import suppress

import msgspec
import streamlit as st

from sqlkit.errors import InputError, RefusedError
from sqlkit.qa.explain.explainer import Question
from sqlkit.qa.explain.explanation import Explanation, describe_peers
from sqlkit.ui import formatting, layout, page_context, url_widgets

_ICON = ":material/troubleshoot:"


def show(question: Question, label: str = "Explain this number") -> None:
    params: dict[str, object] = {
        "table": question.table,
        "column": question.column,
        "partition": question.partition,
        "through": question.through if question.through != question.partition else None,
        "where": msgspec.json.encode(question.where).decode() if question.where else None,
    }
    layout.page_link("explain", f":primary[**{formatting.escape(label)}**]", params, icon=_ICON)


def show_with_answer(question: Question) -> None:
    """Show the sentence and the link. On a cluster it takes many jobs, so there it waits for the click."""
    if not page_context.capabilities().cheap_queries:
        show(question)
        return
    # The page around it has its own words for a figure that has no rows or is sensitive.
    with suppress(InputError, RefusedError):
        explanation = explain(question)
        with st.container(border=True, gap="xsmall"):
            st.markdown(formatting.escape(explanation.sentence))
            with st.container(horizontal=True, vertical_alignment="center"):
                show(question, "See why")
                if explanation.top.peers:
                    st.caption(formatting.escape(f"Compared with {describe_peers(explanation.top)}."))


def explain(question: Question) -> Explanation:
    workspace, key = page_context.snapshot(), ("explain", repr(question), page_context.metadata_version())
    return page_context.cached(key, lambda engine: workspace.explanation(question, engine))


def where_in_url() -> dict[str, str | None]:
    try:
        return msgspec.json.decode(url_widgets.params().get("where", "{}"), type=dict[str, str | None])
    except msgspec.DecodeError as error:
        raise InputError('In the URL, write where as JSON, such as {"store_id":"s1"}.') from error
