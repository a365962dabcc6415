"""Take over a zipper that another job built. A copy of its versions replaces the lost change rows."""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.output.text import pluralize
from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import Slice
from sqlkit.sql.types import Fetch
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.config import BEFORE, WITNESS, ZipperConfig
from sqlkit.tasks.zipper.merge import Merge, stage_state
from sqlkit.tasks.zipper.state import ZipperState, read_state

_SAMPLE = 1_000


def stage(task: ZipperConfig, staging: Staging, through: str) -> StagingResult:
    versions.require_every_column(task)
    if task.period.start(through) > date.today() + timedelta(1):
        raise RefusedError(f"{through} has not come yet. Name the last partition that the old job merged.")
    staging.begin()
    with staging.phase("plan"):
        for table in (task.state, task.events, task.adopted):
            staging.engine.prepare(table, written=True)
        state = before = read_state(staging.fetch, task.state)
        present = Merge(task, staging).source_days()
    if through < max(state.applied, default=""):
        raise RefusedError(
            f"{task.name} has merged {max(state.applied)}. Adopt through that day or a later one."
        )
    # Taken before the copy, so that an edit in between does not count as adopted.
    with staging.phase("plan"):
        state = replace(state, fingerprint=versions.target_fingerprint(task, staging))
    copy = staging.stage("versions", Slice().rows(task.target))
    require_matching_dates(task, staging, state)
    adopted = staging.prepare_change(task.adopted, Slice(), copy, bookkeeping=True)
    count = adopted.diffs[0].after
    versions.check_damage(task, staging, copy)
    days = [day for day in present if day <= through]
    witnesses = [] if task.snapshots else [_stage_witnesses(task, staging, copy, days)]
    if task.snapshots and days:
        _check_last_snapshot(task, staging, copy, days[-1])
    if present and present[-1] < through:
        staging.notes.append(f"The source ends at {present[-1]}. Days up to {through} will never be merged.")
    full = task.full_extract or state.full_extract
    state = replace(state, full_extract=full if full and full <= through else None, rule=task.rule)
    state_change = stage_state(task, staging, before, replace(state, adopted_through=through, versions=count))
    staging.notes.append(
        f"Its {count:,} versions are the history; merges read only the days after {through}."
    )
    return StagingResult([""], [adopted, *witnesses, state_change])


def require_matching_dates(task: ZipperConfig, staging: Staging, state: ZipperState) -> None:
    """Refuse wrong date settings, with which all versions would look damaged or none would be closed."""
    name, values = task.stored_target.short_name, versions.sql_values(task, ZipperState())
    dated = versions.with_validity(task, task.target.name)
    is_open = build.column(BEFORE).eq(build.literal(task.open_end))
    with staging.phase("check"):
        if not staging.fetch(dated.limit(1)).num_rows:
            raise RefusedError(f"{name} has no rows yet. Run {task.name} to build it.")
        if not staging.fetch(
            build.select(values["key"], dated, is_open.and_(values["readable"])).limit(1)
        ).num_rows:
            raise RefusedError(
                f"No row of {name} starts on a day formatted as {task.dates.pattern} and ends "
                f"{task.open_end}. Set date_format and open_end in {task.file.origin}; "
                "`sqlkit doctor` proposes them."
            )
        _require_matching_partitions(task, staging)
        if state.rule == task.rule:
            return
        inclusive = has_inclusive_ends(task, staging.engine, task.project.resolve(Slice().rows(task.target)))
    if inclusive and not task.inclusive_end:
        raise RefusedError(
            f"The versions of {name} end the day before the next one starts. "
            f"Say inclusive_end = true in {task.file.origin}."
        )
    if inclusive is False and task.inclusive_end:
        raise RefusedError(
            f"The versions of {name} end on the day that the next one starts. "
            f"Take inclusive_end out of {task.file.origin}."
        )


def _require_matching_partitions(task: ZipperConfig, staging: Staging) -> None:
    """Refuse rows that are not in the partition of their start or end, since a merge would move them."""
    for column in task.target.partition_by:
        name = task.repeats.get(column, column)
        stored, day = map(build.text, build.columns([column, name]))
        fits = build.call("coalesce", stored.eq(versions.partition_of(task, day)), exp.false())
        if count := staging.fetch(build.select([build.count()], task.target.name, fits.not_()))[0][0].as_py():
            raise RefusedError(
                f"{task.stored_target.short_name} has {pluralize(count, 'row')} outside the partition of its "
                f"{name}. Correct them, or set partition_by in {task.file.origin}, and "
                "'sqlkit.partition.format' in tables/."
            )


def has_inclusive_ends(
    task: ZipperConfig,
    engine: Engine,
    rows: exp.Query,
    dates: Period | None = None,
    open_end: str | None = None,
) -> bool | None:
    """Return whether most versions end the day before the next starts; None if unclear.

    `rows` must use the stored names of tables.
    """
    dates = dates or task.dates
    values = {
        "key": build.columns(task.key),
        "row_hash": engine.row_hash([task.target.column(name) for name in task.tracked]),
        "start": build.text(build.column(task.start)),
        "end": build.text(build.column(task.end)),
        "open_end": open_end or task.open_end,
        "has_gaps": task.has_gaps,
    }
    return judge_ends(
        versions.query(task, "successions").bind(values, {"versions": rows}), dates, engine.query
    )


def judge_ends(query: exp.Query, dates: Period, fetch: Fetch) -> bool | None:
    """Return whether most ends in a query of successions.sql are inclusive; None if unclear."""
    successions = fetch(query.limit(_SAMPLE))
    pairs = [
        row.values() for row in successions.to_pylist() if all(dates.matches(v or "") for v in row.values())
    ]
    steps = Counter((dates.start(start) - dates.start(end)).days for end, start in pairs)
    return None if steps[0] == steps[1] else steps[1] > steps[0]


def _check_last_snapshot(task: ZipperConfig, staging: Staging, copy: str, day: str) -> None:
    values = {**versions.sql_values(task, ZipperState()), **versions.hash_values(task, staging.engine)}
    values["through"] = task.dates.format(task.period.start(day))
    rows = versions.change_rows(task, Slice.of_partitions(task.partition_column, [day]))
    snapshot = versions.query(task, "snapshot_rows").bind(
        values, {"input_rows": staging.stage("input", rows)}
    )
    tables = {"snapshots": snapshot, "versions": versions.with_validity(task, copy)}
    staging.check([versions.check(task, "unmerged_snapshot")], values, tables, None, None)


def _stage_witnesses(task: ZipperConfig, staging: Staging, copy: str, days: list[str]) -> Change:
    """Keep the change rows that the versions confirm, so that an older row that comes late cannot win."""
    column, event_rows = task.partition_column, [Slice().rows(task.events)]
    values = {
        **versions.sql_values(task, ZipperState()),
        **versions.hash_values(task, staging.engine),
        "witness_day": [build.named(build.text(build.literal(WITNESS)), column)],
    }
    tables: dict[str, build.Source] = {"versions": versions.with_validity(task, copy)}
    if days:
        rows = versions.change_rows(task, Slice.of_partitions(column, days))
        inputs = staging.stage("input", rows)
        names = ["unmerged_rows", *(["unmerged_deletes"] if task.deleted else [])]
        checks = [versions.check(task, name) for name in names]
        staging.check(checks, values, {**tables, "input_rows": inputs}, None, None)
        event_rows.append(Slice().rows(task.events, inputs))
    tables["events"] = build.union_all(event_rows)
    witnesses = build.union_all(
        build.select(build.columns(task.events.names), versions.query(task, name).bind(values, tables))
        for name in ("witnesses", *(["witness_deletes"] if task.deleted else []))
    )
    slice = Slice.of_partitions(column, [WITNESS])
    return staging.prepare_change(task.events, slice, staging.stage("witnesses", witnesses), bookkeeping=True)
