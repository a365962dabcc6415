"""Settle what a diff compares, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from sqlkit.diff.common_types import common_type, has_inner_map
from sqlkit.diff.sides import DiffEngines, Side
from sqlkit.diff.tolerance import Tolerance
from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.tables import Column

MAX_FETCHED_CELLS = 10_000_000


@dataclass(frozen=True)
class Pair:
    """A column, as each side has it."""

    name: str
    before: Column | None
    after: Column | None
    common: pa.DataType | None
    """None if it cannot be compared."""

    def on(self, side: int) -> Column:
        column = (self.before, self.after)[side]
        assert column
        return column


@dataclass(frozen=True)
class Plan:
    sides: tuple[Side, Side]
    pairs: list[Pair]
    key: list[str] | None
    """Empty where the chosen partitions are the whole key. With None, whole rows are matched."""
    tolerance: Tolerance
    sensitive: set[str]
    """In lower case. What either side marks is masked on both."""

    @property
    def compared(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.common is not None]


def plan_diff(
    before: Side,
    after: Side,
    engines: DiffEngines,
    key: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    tolerance: Tolerance = Tolerance(),  # noqa: B008
) -> Plan:
    """With None for `key`, the one that a task or the run knows is taken, if both sides have it."""
    sides = (before, after)
    if before.warehouse.connection != after.warehouse.connection:
        before, after = sides = (_placed(before), _placed(after))
    fixed = {name.lower() for side in sides for name in side.fixed}
    ignored = {_known(name, sides).lower() for name in ignore}
    names = {name.lower(): name for name in (*before.table.names, *after.table.names)}
    pairs = [_pair(name, before, after) for name in names if name not in fixed | ignored]
    compared = {pair.name.lower(): pair.name for pair in pairs if pair.common is not None}
    if not compared:
        raise InputError(f"{before.label} and {after.label} have no column that can be compared.")
    if key is None:
        usable = (s.key for s in sides if s.key and {n.lower() for n in s.key} <= {*compared, *fixed})
        key = next(usable, [])
    wanted = list(dict.fromkeys(_known(name, sides).lower() for name in key))
    for name in (name for name in wanted if name not in compared and name not in fixed):
        lacking = [side.label for side in sides if not side.table.find(name)]
        why = "it is ignored" if name in ignored else "its types cannot be compared"
        raise InputError(
            f"{names[name]} cannot be in the key: {f'{lacking[0]} lacks it' if lacking else why}."
        )
    if tolerance and not wanted:
        raise InputError("A tolerance needs a key, by which to pair the rows.")
    sensitive = {name.lower() for side in sides for name in side.sensitive}
    chosen = [compared[name] for name in wanted if name in compared] if wanted else None
    plan = Plan(sides, pairs, chosen, tolerance, sensitive)
    return _with_rows_fetched(plan, engines, why) if (why := _why_here(plan)) else plan


def _placed(side: Side) -> Side:
    return replace(side, label=f"{side.label} on {side.warehouse.connection}")


def _known(name: str, sides: tuple[Side, Side]) -> str:
    return (sides[1].table.find(name) or sides[0].table.column(name)).name


def _pair(name: str, before: Side, after: Side) -> Pair:
    old, new = before.table.find(name), after.table.find(name)
    spelt = next(column.name for column in (old, new) if column)
    return Pair(spelt, old, new, common_type(old.type, new.type) if old and new else None)


def _why_here(plan: Plan) -> str:
    """Why no engine can compare the rows where they lie; '' if one can."""
    before, after = (side.warehouse for side in plan.sides)
    if before.connection != after.connection:
        return "Across two connections"
    engine = before.project().connection(before.connection).engine
    for pair in plan.compared if engine != "duckdb" else ():
        # Hive casts no nested value, and Spark's text of an inner map depends on the order of its entries.
        recast = pa.types.is_nested(pair.common) and pair.on(0).type != pair.on(1).type
        in_union = any(pair.name.lower() in side.unions for side in plan.sides)
        if recast or in_union or (engine == "spark" and has_inner_map(pair.common)):
            return f"For the nested column {pair.name}"
    return ""


def _with_rows_fetched(plan: Plan, engines: DiffEngines, why: str) -> Plan:
    width = len(plan.compared)
    most = MAX_FETCHED_CELLS // width

    def require_few(side: Side, count: int) -> None:
        if count > most:
            raise InputError(
                f"{why}, rows are fetched and compared on this machine, up to {MAX_FETCHED_CELLS:,} cells "
                f"a side: {most:,} rows of {width:,} columns. {side.label} has {count:,} rows. "
                "Compare a range of partitions at a time, or ignore some columns."
            )

    # Both are counted first, so that a refusal comes before any long fetch.
    for side in plan.sides:
        with engines.using(side.warehouse.engine(side.kept)) as engine:
            require_few(
                side, side.warehouse.read(build.select([build.count()], side.rows), engine)[0][0].as_py()
            )
    fetched = []
    for number, side in enumerate(plan.sides):
        names = [pair.on(number).name for pair in plan.compared]
        with engines.using(side.warehouse.engine(side.kept)) as engine:
            rows = side.warehouse.read(build.select(build.columns(names), side.rows).limit(most + 1), engine)
        require_few(side, rows.num_rows)
        fetched.append(replace(side, fetched=rows.rename_columns(names)))
    return replace(plan, sides=(fetched[0], fetched[1]))
