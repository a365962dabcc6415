"""What another job has left wrong in the chosen days."""

import streamlit as st

from sqlkit.output.text import join_names, pluralize
from sqlkit.ui import formatting
from sqlkit.ui.rollup.data.metrics import Metrics, Span

_MOST_NAMED = 5


def show(metrics: Metrics, span: Span) -> None:
    found = metrics.damage(span.with_before)
    if days := found.doubled_days:
        text = (
            f"Doubled rows on {pluralize(len(days), 'day')}: {join_names(days, _MOST_NAMED)}. "
            "The figures below count them more than once. Rebuilding those days mends that."
        )
        st.warning(formatting.escape(text), icon=":material/warning:")
    if labels := found.unknown_labels:
        text = (
            f"Rows labelled {join_names(list(map(repr, labels)), _MOST_NAMED)} belong to no group of this task, and are not "
            "shown. Take over, under Tables, proposes a mapping."
        )
        st.warning(formatting.escape(text), icon=":material/warning:")
