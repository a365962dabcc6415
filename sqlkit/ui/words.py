"""Numbers, times and users' text, as a page spells them."""

import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import streamlit as st

from sqlkit.runs.records import Run
from sqlkit.sql.tables import Table

# Streamlit makes emoji, arrows and links of these even when they are escaped.
_REWRITTEN = re.compile(r"(?<=:)(?=[\w+/-]+:|//)|(?<=[<>~-])(?=[-=>](?!\w))|(?<=www)(?=\.)|(?<=\w@)")
_WORD_JOINER = "\u2060"


def plain(text: str) -> str:
    """Markdown that shows `text` as it is."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", _REWRITTEN.sub(_WORD_JOINER, text.strip()))
    return re.sub(r"\s*\n\s*", "  \n", escaped)


def number(value: int | float | Decimal) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"


def brief(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count / 1000:.{0 if count >= 10_000 else 1}f}k" if count >= 1000 else str(count)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local(moment: datetime) -> datetime:
    """A time on the browser's clock."""
    offset = st.context.timezone_offset
    return moment.astimezone(UTC if offset is None else timezone(timedelta(minutes=-offset)))


def minute(moment: datetime) -> str:
    return f"{local(moment):%Y-%m-%d %H:%M %Z}"


def status(run: Run) -> str:
    """A preview that the checks left nothing of must not look like one that awaits a decision."""
    blocked = run.state == "preview" and run.outcomes.get("blocked") and not run.can_confirm
    return "blocked" if blocked else run.status


def labels(table: Table) -> dict[str, str]:
    return {column.name: column.label for column in table.columns}


def sentence_case(name: str) -> str:
    return name.replace("_", " ").capitalize()
