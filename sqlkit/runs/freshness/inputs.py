"""The tables that a task is made from, and the part that each plays."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal

from pyarrow.types import is_string
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.engines.landing_table import is_landing_table
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.runs.freshness.date_conditions import AsOfJoin, find_as_of_join
from sqlkit.sql import build
from sqlkit.sql.analysis.partition_dependencies import ANY_PARTITION, SAME, SOURCE, sources_by_target
from sqlkit.sql.periods import MAX_RANGE, Period
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays
from sqlkit.sql.tables import Column, Table
from sqlkit.tasks import Task, kinds_by_name, read_task
from sqlkit.tasks.hooks import HistoryTable
from sqlkit.tasks.lineage import Lineage

Role = Literal["partitions", "files", "whole", "dimension", "view"]
FILE_DATE = "sqlkit.file.date"
_ANY_PERIOD = tuple(map(Period, ("yyyyMMdd", "yyyyMM", "yyyy")))


@dataclass(frozen=True)
class Input:
    name: str
    """As the task's SQL has it."""
    stored: Table
    role: Role
    """A `dimension` is a table with no partitions beside one that has them; a change in it is mild."""
    condition: exp.Expr | None = None
    view: Task | None = None
    """Of a view, only the definition counts: its tables are inputs too."""
    own: bool = False
    """It is the task's target, of which a partition may read others."""
    as_of_join: AsOfJoin | None = None
    """It is a zipper, of which each partition reads the versions of some days."""
    has_dated_files: bool = False
    timezone: str = "UTC"

    def partitions_read(self, targets: Collection[str], sources: Collection[str]) -> dict[str, list[str]]:
        found = sources_by_target(self.condition, targets, sources, self.timezone)
        return {t: [s for s in read if s != t] for t, read in found.items()} if self.own else found


def inputs_of(task: Task, engine: Engine) -> list[Input]:
    views = view_tasks_read_by(task)
    selects = _selects_of(views)
    found = [_input(task, engine, name, selects) for name in sorted(sources_of(task) - views.keys())]
    found = [each for each in found if not each.own or each.role == "partitions"]
    if task.period and any(each.role != "whole" and not each.own for each in found):
        found = [replace(each, role="dimension") if each.role == "whole" else each for each in found]
    found = [replace(each, as_of_join=_by_date(task, each, found)) for each in found]
    return [*found, *(Input(name, view.target, "view", view=view) for name, view in views.items())]


def expanded_select(task: Task) -> exp.Query:
    """Its SELECT for any partition, with the views that it reads in their place."""
    return apply_overlays(
        task.project.with_views(task.select_for([ANY_PARTITION])[0]), _selects_of(view_tasks_read_by(task))
    )


def tables_of(task: Task, inputs: Iterable[Input]) -> dict[str, Table]:
    """As its SQL knows them."""
    return {each.name: task.project.tables.get(each.name, each.stored) for each in inputs if not each.view}


def view_tasks_read_by(task: Task) -> dict[str, Task]:
    """The workspace's views that a task reads, each after those that it reads in turn."""
    if task.source_names <= task.project.tables.keys():
        return {}
    names, found = set(task.source_names), dict[str, Task]()
    for view in reversed(lineage_of(task.project).ordered()):
        if view.is_view and view.target.name in names:
            names |= view.source_names
            found = {view.target.name: view, **found}
    return found


def sources_of(task: Task) -> set[str]:
    return task.source_names.union(*(view.source_names for view in view_tasks_read_by(task).values()))


@lru_cache(maxsize=4)
def lineage_of(project: Project) -> Lineage:
    return Lineage(project)


def span_of(labels: Iterable[str]) -> tuple[date, date] | None:
    """The first and last day of those partitions that are spelt as periods."""
    ordered = sorted(labels)
    ends = (next(filter(None, map(_days, side)), ()) for side in (ordered, reversed(ordered)))
    days = [day for end in ends for day in end]
    return (min(days), max(days)) if days else None


def partitions_fed_by(task: Task, source: Input, existing: Collection[str]) -> list[str]:
    """The task's partitions that a source with these partitions calls for."""
    if not task.period or not (span := span_of(existing)):
        return []
    within = periods_in(task.period, *span)
    if source.condition is None:
        return within
    # A week, month or year that is filed under its first day can start before its first source.
    start = max(span[0].replace(month=1, day=1) - timedelta(days=6), date(1000, 1, 1))
    read = source.partitions_read(periods_in(task.period, start, span[1]), existing)
    fed = [partition for partition, labels in read.items() if labels]
    if not fed or _has_own_gaps(task.project, source.name):
        return fed
    return sorted({*fed, *(p for p in within if fed[0] <= p <= fed[-1])})


def periods_in(period: Period, first: date, last: date) -> list[str]:
    """A stray partition such as 9999-12-31 is no reason to list thousands of years."""
    return period.between(
        first, min(last, date.fromordinal(min(first.toordinal() + MAX_RANGE - 1, date.max.toordinal())))
    )


def _selects_of(views: Mapping[str, Task]) -> dict[str, Overlay]:
    selects: dict[str, Overlay] = {}
    for name, view in views.items():
        selects[name] = Overlay(apply_overlays(view.select_for([""])[0], selects))
    return selects


def _by_date(task: Task, source: Input, inputs: Iterable[Input]) -> AsOfJoin | None:
    if not (task.period and task.select and source.role in ("whole", "dimension")):
        return None
    history = _history_tables(task.project).get(source.name)
    use = find_as_of_join(expanded_select(task), history, tables_of(task, inputs)) if history else None
    # Where the zipper is all that a task reads, no change that may show in its rows is mild.
    return use if use and (use.exact or source.role == "dimension") else None


@lru_cache(maxsize=4)
def _history_tables(project: Project) -> dict[str, HistoryTable]:
    """Return the SCD2 tables by name. Unlike `lineage_of`, this parses no other SQL, which saves time."""
    tables, kinds = {}, kinds_by_name()
    for name, folder in project.task_folders().items():
        with suppress(InputError):
            kind = kinds.get(str(project.task_file(folder).data.get("kind")).lower())
            if kind and kind.keeps_history and (history := read_task(project, name).history):
                tables[history.target.name] = history
    return tables


def _input(task: Task, engine: Engine, name: str, views: Mapping[str, Overlay]) -> Input:
    project, own = task.project, name == task.target.name
    defined = project.tables.get(name)
    if defined and defined.external and engine.embedded:
        return Input(name, defined, "files", has_dated_files=FILE_DATE in defined.properties)
    stored = (
        project.stored(defined)
        if defined and not defined.external
        else engine.describe(project.stored_name(name))
    )
    if is_landing_table(stored):
        return Input(name, stored, "files", has_dated_files=FILE_DATE in (defined or stored).properties)
    if not stored.partition_by:
        return Input(name, stored, "whole", own=own)
    known = defined if defined and defined.partition_by else stored
    column = known.column(known.partition_by[0])
    condition = _typed(task.partition_dependency(name, column.name, views), column)
    return Input(name, stored, "partitions", condition, own=own, timezone=task.timezone)


def _typed(condition: exp.Expr | None, column: Column) -> exp.Expr | None:
    """Partitions are listed as text, but the SELECT compares them as what they are: 9 is less than 10."""
    if condition is None or is_string(column.type):
        return condition
    value = build.typed(SOURCE.copy(), column).unalias()
    parts = condition.flatten() if isinstance(condition, exp.Or) else [condition]
    return exp.or_(
        *(p if p == SAME else p.transform(lambda n: value.copy() if n == SOURCE else n) for p in parts)
    )


def _days(label: str) -> tuple[date, date] | None:
    for period in _ANY_PERIOD:
        with suppress(InputError):
            return period.start(label), period.end(label)
    return None


def _has_own_gaps(project: Project, table: str) -> bool:
    """Whether its task files longer periods under their first days. Other gaps are days that never came."""
    for writer in (task for task in lineage_of(project).tasks.values() if task.target.name == table):
        sources = (
            each for each in writer.read_tables if each.partition_by and each.name in writer.source_names
        )
        if any(
            writer.partition_dependency(each.name, each.partition_by[0], {}) not in (None, SAME)
            for each in sources
        ):
            return True
    return False
