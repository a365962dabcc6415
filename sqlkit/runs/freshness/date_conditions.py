"""What a SELECT's conditions say about days: on which it reads a zipper, and which it has rows for.

The queries here are bound with `ANY_PARTITION`, and have their views spelt out.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.analysis.partition_dependencies import ANY_PARTITION, conditions_on, relations_of
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.parsing.user_sql import USER_SQL
from sqlkit.sql.tables import Table, full_name
from sqlkit.tasks.hooks import HistoryTable

_COMPARISONS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.EQ, exp.In, exp.Like, exp.Between)
_MATCHES = (exp.EQ, exp.NullSafeEQ, exp.In, exp.Between, exp.Like, exp.RegexpLike)
_RESPELLINGS = ("cast", "try_cast", "replace", "regexp_replace", "to_date")
_AROUND_ROWS = (exp.Query, exp.From, exp.Join, exp.With, exp.CTE)
VALUE = "sqlkit_value"


@dataclass(frozen=True)
class Moment:
    """What a version's start or end is compared with."""

    value: exp.Expr | None
    """None if that cannot be told."""
    source: str | None = None
    """The table whose columns it is made from."""
    origin: str | None = None

    def beside(self, column: str, rows: exp.Query) -> exp.Select:
        """A column of its table's rows, and it as `VALUE`."""
        assert self.value
        return _written(
            build.select([build.column(column), build.named(self.value, VALUE)], rows), self.origin
        )


@dataclass(frozen=True)
class AsOfJoin:
    """How a task joins a zipper by date."""

    history: HistoryTable
    moments: tuple[Moment, ...]
    plain: bool
    """Its conditions keep just the versions that held at those moments."""
    exact: bool
    """It sees only the keys and the tracked values that held at those moments."""


def find_as_of_join(query: exp.Query, history: HistoryTable, tables: Mapping[str, Table]) -> AsOfJoin | None:
    """None if the query never compares the versions' days with one that varies."""
    ends = {history.start.lower(), history.end.lower()}
    for _ in query.find_all(exp.Select):
        ends |= {a.alias.lower() for a in query.find_all(exp.Alias) if _names(a) and _names(a) <= ends}

    def ours(node: exp.Expr, names: set[str]) -> list[exp.Column]:
        named = (column for column in node.find_all(exp.Column) if column.name.lower() in names)
        return [c for c in named if _table_of(_owner([c], tables), tables) in (None, history.target.name)]

    moments = []
    for low, high, _strict in (pair for node in query.find_all(*_COMPARISONS) for pair in _pairs(node)):
        for side, other in ((low, high), (high, low)):
            if not (used := ours(side, ends)) or ours(other, ends) or side.find(exp.Query):
                continue
            if len(used) < len(list(side.find_all(exp.Column))) or has_partition(side):
                moments.append(Moment(None))
            elif _names(other) or has_partition(other):
                moments.append(_moment(other, tables))
    if not moments:
        return None
    references = [r for r in table_references(query) if full_name(r) == history.target.name]
    tests = [_as_of(reference, history) for reference in references]
    tested = {id(c) for each in tests for side in each for c in side.find_all(exp.Column)}
    telling = ours(query, ends | {name.lower() for name in history.untracked})
    exact = all(tests) and all(id(column) in tested for column in telling)
    return AsOfJoin(history, tuple(dict.fromkeys(moments)), all(tests), exact)


def day_probes(query: exp.Query, tables: Mapping[str, Table]) -> list[tuple[exp.Select, exp.Expr | None]]:
    """For each SELECT that takes its partition from a column, a query of that column's values as `VALUE`.

    With it comes the test of `VALUE` and the partition, unless a value simply lies in its partition.
    """
    labels = {table.partition_by[0].lower() for table in tables.values() if table.partition_by}
    # A column may be given the name of a partition column.
    labels -= {a.alias.lower() for a in query.find_all(exp.Alias) if not _names(a) <= labels}
    probes = []
    for select in filter(_gives_rows, query.find_all(exp.Select)):
        conditions, having = list(conditions_on(select, select)), select.args.get("having")
        if any(_names(value) <= labels for each in conditions for value, _ in _equalities(each)):
            continue
        for tested, grouped in ((conditions, False), (_parts(having.this, exp.And) if having else [], True)):
            for value, test in _partition_tests(tested):
                if not _names(value) <= labels:
                    probe = _probe(select, value, tables, grouped)
                    if time := _as_time(probe.selects[0].this, test) if test else None:
                        probe.selects[0].set("this", time)
                    probes.append((probe, None if time else test))
    return probes


def has_partition(node: exp.Expr) -> bool:
    return any(each.is_string and ANY_PARTITION in each.this for each in node.find_all(exp.Literal))


def _names(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _pairs(node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr, bool | None]]:
    """A comparison's lesser and greater side, and whether they must differ; None if they are to match."""
    if isinstance(node, exp.Between):
        return [(node.args["low"], node.this, False), (node.this, node.args["high"], False)]
    if isinstance(node, exp.In):
        return [(node.this, each, None) for each in node.expressions]
    if isinstance(node, exp.GT | exp.GTE):
        return [(node.expression, node.this, isinstance(node, exp.GT))]
    if isinstance(node, exp.LT | exp.LTE):
        return [(node.this, node.expression, isinstance(node, exp.LT))]
    return [(node.this, node.expression, None)] if isinstance(node, exp.EQ | exp.Like) else []


def _owner(columns: Iterable[exp.Column], tables: Mapping[str, Table]) -> exp.Expr | None:
    """The one table or subquery that all these columns come from, as far as that can be told."""
    owners = {}
    for column in columns:
        select = column.parent_select
        found = relations_of(select)
        if column.table:
            found = [each for each in found if each.alias_or_name.lower() == column.table.lower()]
        elif len(found) > 1 or (select and select.find(exp.Lateral)):
            found = [r for r in found if (name := _table_of(r, tables)) and tables[name].find(column.name)]
        if len(found) != 1:
            return None
        owners[id(found[0])] = found[0]
    return owners.popitem()[1] if len(owners) == 1 else None


def _table_of(relation: exp.Expr | None, tables: Mapping[str, Table]) -> str | None:
    names = [full_name(each) for each in table_references(relation) if each is relation] if relation else []
    return next((name for name in names if name in tables), None)


def _moment(value: exp.Expr, tables: Mapping[str, Table]) -> Moment:
    if value.find(exp.Query):
        return Moment(None)
    if not _names(value):
        return Moment(value.copy())
    source = _table_of(_owner(value.find_all(exp.Column), tables), tables)
    if source is None or has_partition(value):
        return Moment(None)
    bare = value.transform(lambda n: build.column(n.name) if isinstance(n, exp.Column) else n)
    return Moment(bare, source, value.parent_select.meta_get(USER_SQL) if value.parent_select else None)


def _written(select: exp.Select, origin: str | None) -> exp.Select:
    """A user's expressions keep the meaning that they have in their own SELECT."""
    if origin:
        select.meta[USER_SQL] = origin
    return select


def _as_of(reference: exp.Table, history: HistoryTable) -> list[exp.Expr]:
    """The start and the end, if conditions on them keep just the versions that held at one moment."""
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    if not select or any(o.is_star and o.text("table").lower() in ("", alias) for o in select.expressions):
        return []
    pairs = [pair for condition in conditions_on(select, reference) for pair in _pairs(condition)]

    def is_only(side: exp.Expr, name: str) -> bool:
        calls = (c.name if isinstance(c, exp.Anonymous) else c.sql_name() for c in side.find_all(exp.Func))
        columns = [(c.table.lower() or alias, c.name.lower()) for c in side.find_all(exp.Column)]
        respelt = all(call.lower() in _RESPELLINGS for call in calls) and not side.find(exp.Add, exp.Sub)
        return respelt and columns == [(alias, name.lower())]

    starts = [(low, high) for low, high, strict in pairs if strict is False and is_only(low, history.start)]
    strictly = not history.inclusive_end
    ends = [(high, low) for low, high, strict in pairs if strict is strictly and is_only(high, history.end)]
    return next(([start, end] for start, moment in starts for end, same in ends if moment == same), [])


def _gives_rows(select: exp.Select) -> bool:
    """Not a subquery in a condition or among the outputs."""
    node: exp.Expr = select
    while parent := node.parent:
        if not isinstance(parent, _AROUND_ROWS) or (
            isinstance(parent, exp.Select) and node.arg_key == "expressions"
        ):
            return False
        node = parent
    return True


def _parts(condition: exp.Expr, kind: type[exp.Expr]) -> list[exp.Expr]:
    whole = condition.unnest()
    return (
        [p for side in whole.iter_expressions() for p in _parts(side, kind)]
        if type(whole) is kind
        else [whole]
    )


def _bounds(condition: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, bool, bool | None]]:
    """A value, something made of the partition alone, whether that is the greater, and `_pairs`' verdict."""
    for low, high, strict in _pairs(condition):
        for value, bound in ((low, high), (high, low)):
            if has_partition(bound) and not _names(bound) and _names(value) and not has_partition(value):
                yield value, bound, bound is high, strict


def _equalities(condition: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    return [(value, bound) for value, bound, _, strict in _bounds(condition) if strict is None]


def _partition_tests(conditions: Sequence[exp.Expr]) -> Iterator[tuple[exp.Expr, exp.Expr | None]]:
    """The values that must match something made of the partition, or lie between two such things."""
    ends: dict[exp.Expr, dict[bool, exp.Expr]] = {}
    for condition in filter(has_partition, conditions):
        if isinstance(condition, exp.Or):
            for branch in _parts(condition, exp.Or):
                yield from _partition_tests(_parts(branch, exp.And))
        elif bounds := list(_bounds(condition)):
            for value, bound, is_upper, strict in bounds:
                if strict is not None:
                    ends.setdefault(value, {})[is_upper] = condition
                elif bound.is_string and bound.name.removesuffix("%") == ANY_PARTITION:
                    yield value, None
                else:
                    yield value, _of_value(condition, value)
        elif isinstance(condition, _MATCHES) and len(values := set(_row_values(condition))) == 1:
            # Such as datediff(at, ${dt}) = 0.
            yield (value := values.pop()), _of_value(condition, value)
    for value, sides in ends.items():
        if len(sides) == 2:
            yield value, _of_value(exp.and_(*sides.values()), value)


def _row_values(node: exp.Expr) -> Iterator[exp.Expr]:
    """The largest parts that are made of columns, and not of the partition."""
    if has_partition(node):
        yield from (value for part in node.iter_expressions() for value in _row_values(part))
    elif _names(node):
        yield node


def _of_value(test: exp.Expr, value: exp.Expr) -> exp.Expr:
    return test.transform(lambda node: build.column(VALUE) if node == value else node)


def _as_time(value: exp.Expr, test: exp.Expr) -> exp.Expr | None:
    """A count of seconds or of milliseconds since 1970, as text."""
    for call in test.find_all(exp.Anonymous):
        if call.name.lower().endswith("unix_timestamp") and has_partition(call):
            unit = build.literal(1000 if call.find_ancestor(exp.Mul) else 1)
            seconds = exp.Div(this=exp.paren(value), expression=unit)
            return build.call("from_unixtime", exp.cast(seconds, exp.DType.BIGINT))
    return None


def _probe(select: exp.Select, value: exp.Expr, tables: Mapping[str, Table], grouped: bool) -> exp.Select:
    """The rows of `select`, or its groups, for every partition at once."""
    if grouped:
        outputs = {each.alias.lower(): each.this for each in select.selects if isinstance(each, exp.Alias)}
        value = outputs.get(value.name.lower(), value) if isinstance(value, exp.Column) else value
    owner = None if grouped else _owner(value.find_all(exp.Column), tables)
    probe = _written(exp.Select(expressions=[build.named(value.copy(), VALUE)]), select.meta_get(USER_SQL))
    if owner is None:
        whole = select.copy()
        for part in ("from_", "joins", "laterals", "where", *(["group"] if grouped else [])):
            probe.set(part, whole.args.get(part))
    else:
        # Without its conditions on the partition, a join could multiply the rows by the number of days.
        probe.set("from_", exp.From(this=owner.copy()))
        own = [c for c in conditions_on(select, owner) if _owner(c.find_all(exp.Column), tables) is owner]
        probe.where(*(condition.copy() for condition in own), copy=False)
    if steps := _steps_seen(select):
        probe.set("with_", exp.With(expressions=[step.copy() for step in steps]))
    for clause in list(probe.find_all(exp.Where, exp.Having, exp.Join)):
        test = clause.args.get("on" if isinstance(clause, exp.Join) else "this")
        for condition in list(test.flatten() if isinstance(test, exp.And) else filter(None, [test])):
            if has_partition(condition):
                condition.replace(exp.true())
    return probe


def _steps_seen(select: exp.Select) -> list[exp.Expr]:
    """The WITH steps that it can read, the outermost first."""
    steps: list[exp.Expr] = list(select.ctes)
    node: exp.Expr = select
    while parent := node.parent:
        if isinstance(parent, exp.With):
            steps[:0] = parent.expressions[: node.index]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            steps[:0] = parent.ctes
        node = parent
    return steps
