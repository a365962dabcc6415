"""Format text, numbers and times for a page."""

import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import streamlit as st

from sqlkit.sql.tables import Table

# Streamlit turns :smile:, -> and www. into emoji, arrows and links, even when they are escaped.
# An invisible word joiner at these positions prevents that.
_REWRITE_POSITIONS = re.compile(r"(?<=:)(?=[\w+/-]+:|//)|(?<=[<>~-])(?=[-=>](?!\w))|(?<=www)(?=\.)|(?<=\w@)")
_WORD_JOINER = "\u2060"
# The core's messages name commands. These are the parts of the app that do the same.
_COMMANDS_AS_PAGES = {
    r"`sqlkit repair TASK --list`": "The Repair tab of the history page",
    r"`sqlkit repair`": "The Repair tab of the history page",
    r"`sqlkit doctor` proposes": "the Tables tab of Take over proposes",
    r"`sqlkit load`": "the Import page",
    r"`sqlkit runs` lists": "the Runs page lists",
    r"`sqlkit adopt( \w+)?( --through DAY)?`": "the Adopt tab of Take over",
    r"sqlkit adopt \w+ --through ([\w-]+)": r"adopt through \1, on the Take over page.",
    r",? on the QA page or with `sqlkit reopen`": ", on the Table QA page",
    r" \(--(allow-shrink|dry-run)\)": "",
    r"run it with --downstream": "backfill it with Downstream too",
    r"(?<=\. )the(?= (Tables tab|Import page|Runs page))": "The",
}


def escape(text: str) -> str:
    """Return Markdown that shows `text` literally."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", _REWRITE_POSITIONS.sub(_WORD_JOINER, text.strip()))
    return re.sub(r"\s*\n\s*", "  \n", escaped)


def page_message(message: str) -> str:
    """Reword a message of the core, so that it names pages of the app instead of commands."""
    for command, page in _COMMANDS_AS_PAGES.items():
        message = re.sub(command, page, message)
    return message


def file_name(*parts: object) -> str:
    """Join the parts into a safe name for a download, with no extension."""
    return "_".join(re.sub(r"[^\w.=-]+", "-", str(part))[:60] for part in parts if part not in (None, ""))


def number(value: int | float | Decimal) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"


def compact_number(count: int) -> str:
    """Format a count in few characters: 950, 1.2k, 35k or 1.5M."""
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count / 1000:.{0 if count >= 10_000 else 1}f}k" if count >= 1000 else str(count)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def local_time(moment: datetime) -> datetime:
    """Convert a time to the browser's time zone."""
    offset = st.context.timezone_offset
    return moment.astimezone(UTC if offset is None else timezone(timedelta(minutes=-offset)))


def timestamp(moment: datetime) -> str:
    return f"{local_time(moment):%Y-%m-%d %H:%M %Z}"


def column_labels(table: Table) -> dict[str, str]:
    return {column.name: column.label for column in table.columns}


def sentence_case(name: str) -> str:
    return name.replace("_", " ").capitalize()
