"""Find the SCD2 tables among a script's targets, by their columns or by the `[page]` of its task.toml."""

import re
from dataclasses import dataclass

from msgspec import Struct

from sqlkit.sql.tables import Table
from sqlkit.tasks.base import Task
from sqlkit.tasks.script.task import ScriptTask
from sqlkit.tasks.zipper.versioned_table import ZipperPage, checked_page

# A name is a prefix, one of these words, and perhaps a word for a day. A start_time is more often an event's.
_BOUND = r"(.*?)_?(?:{})(?:_?(?:date|dt|day|ds))?"
_START = re.compile(_BOUND.format("start|begin|from|effective|eff"))
_END = re.compile(_BOUND.format("end|to|until|before|thru|expire|expired|expiry|expiration|exp"))
_HISTORY_NAME = re.compile(r"zip|scd|chain|(^|[._])his(t|tory)?($|_)")
_OPEN_END = re.compile(r"(9999|2999|2099|3000)\D?(12|99|01)")


class ScriptPage(ZipperPage, frozen=True, forbid_unknown_fields=True):
    """A script's `[page]`. What it leaves out is found from the table's columns and rows."""

    table: str | None = None
    key: tuple[str, ...] = ()
    start: str | None = None
    end: str | None = None
    inclusive_end: bool | None = None


class _Settings(Struct):
    page: ScriptPage | None = None


@dataclass(frozen=True)
class ScriptHistory:
    """A script's target that seems to keep versions. The history page judges the rest from its rows."""

    table: Table
    start: str
    end: str
    key: list[str]
    """Empty if task.toml does not say."""
    page: ScriptPage


def find_histories(task: Task) -> list[ScriptHistory]:
    """Return the targets that the history page serves. A wrong `[page]` raises an error with its line."""
    if not isinstance(task, ScriptTask):
        return []
    likely = [table for table in task.targets if _find_bounds(table)]
    if not (page := task.file.convert(_Settings).page):
        # A coupon has a start and an end too, but its script only copies them.
        has_open_end = _OPEN_END.search(task.analysis.file.text)
        return [
            _history(task, table, ScriptPage())
            for table in likely
            if has_open_end or task.is_state(table) or _HISTORY_NAME.search(table.name)
        ]
    table = likely[0] if len(likely) == 1 and not (page.start or page.end) else task.target
    if page.table and (table := task.table_named("table", page.table)) not in task.targets:
        raise task.file.error("table", f"the script does not write {table.short_name}.")
    return [_history(task, table, page)]


def _find_bounds(table: Table) -> tuple[str, str] | None:
    """Return the start and the end, if exactly one pair of columns is named like them."""
    starts, ends = (
        [(name, match[1]) for name in table.names if (match := pattern.fullmatch(name.lower()))]
        for pattern in (_START, _END)
    )
    pairs = [(start, end) for start, prefix in starts for end, same in ends if prefix == same]
    return pairs[0] if len(pairs) == 1 else None


def _history(task: Task, table: Table, page: ScriptPage) -> ScriptHistory:
    found = _find_bounds(table) or (None, None)
    bounds = task.columns_of(table, [page.start or found[0], page.end or found[1]])
    if len(bounds) < 2:
        raise task.file.error("page", f"name the columns of {table.short_name} for start and end.")
    key = task.columns_of(table, page.key)
    if not key and table == task.target and bounds[0] in task.key:
        key = [name for name in task.key if name not in bounds]
    if len({*key, *bounds}) < len(key) + 2:
        raise task.file.error("page", "key, start and end must each name their own columns.")
    return ScriptHistory(table, bounds[0], bounds[1], key, checked_page(task, table, page))
