"""The queries that make a zipper's versions, and those that find their faults."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import SqlFile, packaged_query
from sqlkit.sql.periods import Period
from sqlkit.sql.rewriting import conversions
from sqlkit.sql.slices import Slice
from sqlkit.staging.changes import Change
from sqlkit.staging.fingerprint import fingerprints
from sqlkit.staging.stage import Staging
from sqlkit.tasks.zipper.config import BEFORE, CREATED, FROM, MODIFIED, WITNESS, ZipperConfig
from sqlkit.tasks.zipper.state import ZipperState

_Keep = Callable[[exp.Query], build.Source]


def query(task: ZipperConfig, name: str) -> SqlFile:
    """One of the zipper's SQL files, with no working column named like one of the user's."""
    file = packaged_query(__file__, name)
    tree = file.query.copy()
    for found in tree.find_all(exp.Identifier):
        if isinstance(found.parent, exp.Alias) or found.arg_key == "columns" or _names_column(found):
            found.set("this", task.own(found.name))
    return replace(file, query=tree)


def _names_column(name: exp.Identifier) -> bool:
    return isinstance(name.parent, exp.Column) and name.arg_key == "this"


def check(task: ZipperConfig, name: str) -> Check:
    return Check.read(query(task, name))


def sql_values(task: ZipperConfig, state: ZipperState) -> dict[str, Any]:
    """The parameters of the zipper's own SQL files."""
    previous = [f"previous_{n}" for n in range(len(task.tracked))]
    pairs = list(zip(build.columns(task.tracked), previous, strict=True))
    start, end = build.columns([FROM, BEFORE])
    is_day = [exp.RegexpLike(this=c.copy(), expression=build.literal(task.dates.regex)) for c in (start, end)]
    keyed = exp.and_(*(column.is_(exp.null()).not_() for column in build.columns(task.key)))
    times = build.columns(map(task.own, (MODIFIED, CREATED)))
    # An adopted extract's own times are not known, so its day stands for them.
    extract = state.full_extract if state.adopted_through else None

    def lags(*order: str) -> list[exp.Expr]:
        by = exp.Order(expressions=[exp.Ordered(this=c, nulls_first=True) for c in build.columns(order)])
        window = {"partition_by": build.columns(task.key), "order": by}
        return [build.named(exp.Window(this=exp.Lag(this=c), **window).copy(), name) for c, name in pairs]

    return {
        "key": build.columns(task.key),
        "tracked": build.columns(task.tracked),
        "untracked": build.columns(task.untracked),
        "attributes": build.columns(task.attributes),
        "snapshots": task.snapshots,
        "any_attributes": [build.named(exp.Max(this=build.column(name)), name) for name in task.attributes],
        "day": build.column(task.partition_column),
        "full_extract": state.full_extract or "",
        "not_before": str(task.period.start(extract)) if extract else "",
        "tie_break": build.descending(build.columns([task.partition_column, *task.attributes])),
        "previous": lags("start_day"),
        "previous_point": lags(FROM, task.own("kind")),
        "same_as_previous": exp.and_(*(exp.NullSafeEQ(this=c, expression=build.column(n)) for c, n in pairs)),
        "spelt_start_day": build.format_day(build.column("start_day"), task.dates),
        "spelt_change_day": build.format_day(build.call("coalesce", *times), task.dates),
        "witness": WITNESS,
        "open_end": task.open_end,
        "keyed": keyed,
        "readable": exp.and_(keyed, is_day[0], exp.or_(is_day[1], end.eq(build.literal(task.open_end)))),
    }


def hashes(task: ZipperConfig, engine: Engine) -> dict[str, exp.Expr]:
    """More parameters: a hash of what tells versions apart, and one with the untracked columns too."""
    return {
        name: engine.row_hash([task.target.column(each) for each in (*task.key, *columns)])
        for name, columns in (("row_hash", task.tracked), ("whole_hash", task.attributes))
    }


def first_day_after(task: ZipperConfig) -> exp.Expr:
    """The first day on which a stored version no longer holds. The SQL files know no other kind of end."""
    end = build.text(build.column(task.end))
    return _shift_end(end, 1, task.dates, task.open_end) if task.inclusive_end else end


def dated(task: ZipperConfig, rows: build.Source) -> exp.Select:
    """Rows shaped like the target's, with their dates as text under the names that the SQL files use."""
    ends = map(build.named, (build.text(build.column(task.start)), first_day_after(task)), (FROM, BEFORE))
    return build.select([*build.columns([*task.key, *task.attributes]), *ends], rows)


def as_target(task: ZipperConfig, rows: build.Source) -> exp.Select:
    start, end = build.columns([FROM, BEFORE])
    if task.inclusive_end:
        end = _shift_end(end, -1, task.dates, task.open_end)
    ends = {task.start: start, task.end: end}
    return build.select(
        [build.typed(ends.get(c.name) or build.column(c.name), c) for c in task.target.columns], rows
    )


def change_rows(task: ZipperConfig, slice: Slice) -> exp.Select:
    """Rows of the source, with their times both as given and as read."""
    copied = [task.events.column(name) for name in (*task.key, *task.attributes, task.partition_column)]
    times = []
    for name, as_given, read in (
        (task.created, "created_text", CREATED),
        (task.modified, "modified_text", MODIFIED),
    ):
        text = sortable = build.text(exp.null())
        if name:
            text = exp.Trim(this=build.text(build.column(name)))
            [sortable] = packaged_query(__file__, "sortable_time").bind({"text": text}).selects
        times += [build.named(text, task.own(as_given)), build.named(sortable, task.own(read))]

    def read_as(outputs: list[exp.Expr]) -> exp.Select:
        if slice.keys:
            return build.select([*outputs, *times], slice.rows(task.source))
        return build.select([*outputs, *times], task.source.name, slice.condition(task.source))

    typed = [build.typed(build.column(column.name), column) for column in copied]
    given = {column.name: task.source.column(column.name).type for column in copied}
    if not any(conversions.engines_differ(given[column.name], column.type) for column in copied):
        return read_as(typed)
    names = [each.alias for each in times]
    schema = pa.schema(given | dict.fromkeys(names, pa.null()))
    rows = conversions.convert_rows(read_as([*build.columns(given)]), schema, task.events, task.file.origin)
    return build.select([*typed, *build.columns(names)], rows)


def is_witness(task: ZipperConfig) -> exp.Expr:
    return build.column(task.partition_column).eq(build.literal(WITNESS))


def history_of(task: ZipperConfig, state: ZipperState, events: exp.Query) -> exp.Query:
    values = sql_values(task, state)
    if not task.snapshots:
        return query(task, "zipper_history").bind(values, {"events": events})
    values["snapshot_day"] = iso_day(build.column(task.partition_column), task.period)
    values["first_day"] = str(task.period.start(state.full_extract)) if state.full_extract else ""
    return query(task, "snapshot_history").bind(values, {"events": events})


def stage_history(task: ZipperConfig, staging: Staging, state: ZipperState, events: exp.Query) -> str:
    history = history_of(task, state, _since_adoption(task, state, events))
    return staging.stage(f"history{len(staging.created)}", history, scratch=True)


def _since_adoption(task: ZipperConfig, state: ZipperState, events: exp.Query) -> exp.Query:
    if not state.adopted_through:
        return events
    later = build.column(task.partition_column) > build.literal(state.adopted_through)
    return build.select(build.columns(task.events.names), events, later.or_(is_witness(task)))


def made_from(task: ZipperConfig, staging: Staging, history: str, adopted: str | None) -> exp.Select:
    """The target's rows. `adopted` is a work table with the versions that the history carries on."""
    return _made_from(task, staging.engine, history, adopted, partial(_staged, staging))


def recorded(task: ZipperConfig, engine: Engine, state: ZipperState) -> exp.Select:
    """The whole target as its events and adopted versions make it, with no work table."""
    history = history_of(task, state, _since_adoption(task, state, Slice().rows(task.events)))
    adopted = task.adopted.name if state.adopted_through else None
    return _made_from(task, engine, history, adopted, lambda rows: rows)


def _staged(staging: Staging, rows: exp.Query) -> str:
    return staging.stage(f"made{len(staging.created)}", rows, scratch=True)


def _made_from(
    task: ZipperConfig, engine: Engine, history: build.Source, adopted: str | None, keep: _Keep
) -> exp.Select:
    values = {**sql_values(task, ZipperState()), **hashes(task, engine)}
    tables: dict[str, build.Source] = {"history": history}
    if adopted:
        tables["adopted"] = dated(task, adopted)
    made = query(task, "zipper_carried_on" if adopted else "zipper_versions").bind(values, tables)
    return _with_untracked(task, engine, made, query(task, "zipper_sightings").bind(values, tables), keep)


def with_untracked(task: ZipperConfig, staging: Staging, made: exp.Query, sightings: exp.Query) -> exp.Select:
    """Versions as the target's rows, each with the untracked values that were last seen while it held."""
    return _with_untracked(task, staging.engine, made, sightings, partial(_staged, staging))


def _with_untracked(
    task: ZipperConfig, engine: Engine, made: exp.Query, sightings: exp.Query, keep: _Keep
) -> exp.Select:
    if not task.untracked:
        return as_target(task, made)
    pairs = [(name, f"sqlkit_seen_{n}") for n, name in enumerate(task.untracked)]
    was_seen = build.column(task.own("seen_on")) < build.column(BEFORE)
    values = {
        **sql_values(task, ZipperState()),
        **hashes(task, engine),
        "greatest_first": build.descending(build.columns(task.untracked)),
        "as_seen": [build.named(build.column(name), seen) for name, seen in pairs],
        "seen_or_own": [build.named(build.when(was_seen, *build.columns([s, n])), n) for n, s in pairs],
    }
    tables: dict[str, build.Source] = {"versions": keep(made), "sightings": sightings}
    return as_target(task, query(task, "zipper_untracked").bind(values, tables))


def damage_counts(task: ZipperConfig, rows: build.Source) -> exp.Query:
    """A row per damaged key, with a count of each kind of fault."""
    return packaged_query(__file__, "damaged_keys").bind(
        sql_values(task, ZipperState()), {"versions": dated(task, rows)}
    )


def check_faults(
    task: ZipperConfig, staging: Staging, rows: build.Source, check: Check | None = None
) -> None:
    values, tables = sql_values(task, ZipperState()), {"versions": dated(task, rows)}
    staging.check([check or Check.read(packaged_query(__file__, "damaged_keys"))], values, tables, None, None)


def require_every_column(task: ZipperConfig) -> None:
    if absent := task.project.mapping(task.target).spec.absent:
        raise RefusedError(
            f"{task.stored_target.short_name} lacks {', '.join(absent)}, so its versions cannot be kept "
            f"whole. Take that out of tracked or untracked in {task.file.origin}, and out of tables/."
        )


def target_fingerprint(task: ZipperConfig, staging: Staging) -> str:
    """Of the whole target, as it is stored."""
    table = task.stored_target
    return fingerprints(staging.engine, [(table, staging.project.apply_overlays(Slice().rows(table)))])[0]


def fingerprint_after(task: ZipperConfig, staging: Staging, before: str, change: Change) -> str:
    """A fingerprint is a sum, so the rows outside the change need not be read again."""
    with staging.phase("diff"):
        sets = [
            (task.stored_target, change.expected_rows("old")),
            (task.stored_target, change.expected_rows("new")),
        ]
        parts = (map(int, each.split(":")) for each in (before, *fingerprints(staging.engine, sets)))
    return ":".join(str(whole - old + new) for whole, old, new in zip(*parts, strict=True))


def edit_check_tables(
    task: ZipperConfig, stored: build.Source, recorded: build.Source
) -> dict[str, build.Source]:
    """The tables of the check `edited_outside`."""
    mapping = task.project.mapping(task.target)
    if mapping.reshapes:
        # A mapping may give a value back in another spelling.
        written = (build.named(mapping.stored_value(c), mapping.stored_name(c.name)) for c in mapping.present)
        recorded = mapping.view(build.select(written, recorded))
    return {"stored_rows": dated(task, stored), "recorded_rows": dated(task, recorded)}


def iso_day(day: exp.Expr, period: Period) -> exp.Expr:
    """A day that `period` spells, as in 2019-07-26."""
    year, month, day_of_month = (
        exp.func("substring", day.copy(), *map(build.literal, (period.pattern.index(field) + 1, len(field))))
        for field in ("yyyy", "MM", "dd")
    )
    return exp.Concat(expressions=[year, build.literal("-"), month, build.literal("-"), day_of_month])


def _shift_end(end: exp.Expr, by: int, period: Period, open_end: str) -> exp.Expr:
    """An end, some days later. The open end stays as it is, and so does what is no day."""
    values = {"text": end, "day": iso_day(end, period), "by": by, "regex": period.regex, "open_end": open_end}
    can_move, later = packaged_query(__file__, "moved_end").bind(values).selects
    return build.when(can_move.unalias(), build.format_day(later.unalias(), period), end.copy())
