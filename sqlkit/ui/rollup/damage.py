"""What another job has left wrong in the chosen days."""

import streamlit as st

from sqlkit.ui import formatting
from sqlkit.ui.rollup.data.metrics import Metrics, Span

_MOST_NAMED = 5


def show(metrics: Metrics, span: Span) -> None:
    found = metrics.damage(span.with_before)
    if days := found.doubled_days:
        text = (
            f"Doubled rows on {formatting.counted(len(days), 'day')}: {_some(days)}. The figures below count them "
            "more than once. Rebuilding those days mends that."
        )
        st.warning(formatting.plain(text), icon=":material/warning:")
    if labels := found.unknown_labels:
        text = (
            f"Rows labelled {_some(list(map(repr, labels)))} belong to no group of this task, and are not "
            "shown. Take over, under Tables, proposes a mapping."
        )
        st.warning(formatting.plain(text), icon=":material/warning:")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
