"""Read a SELECT's conditions to find on which days it joins a history table, and which days it has rows for.

The queries here are bound with `ANY_PARTITION`, and their views are replaced by their queries.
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
_REFORMATTING_CALLS = ("cast", "try_cast", "replace", "regexp_replace", "to_date")
_AROUND_ROWS = (exp.Query, exp.From, exp.Join, exp.With, exp.CTE)
VALUE = "sqlkit_value"


@dataclass(frozen=True)
class Moment:
    """The expression that a SELECT compares a version's start or end with."""

    value: exp.Expr | None
    """None if the expression cannot be determined."""
    source: str | None = None
    """The table whose columns it is made from."""
    origin: str | None = None

    def select_with(self, columns: Sequence[str], rows: exp.Query) -> exp.Select:
        """Return a query of `columns` from `rows`, and of the expression as `VALUE`."""
        assert self.value
        return _keep_user_origin(
            build.select([*build.columns(columns), build.named(self.value, VALUE)], rows), self.origin
        )


@dataclass(frozen=True)
class AsOfJoin:
    """How a task joins a history table by date. `find_as_of_join` reads it from the SELECT."""

    history: HistoryTable
    moments: tuple[Moment, ...]
    plain: bool
    """The conditions keep exactly the versions that were valid at those moments."""
    exact: bool
    """The task also uses only the keys and the tracked values of those versions."""


def find_as_of_join(query: exp.Query, history: HistoryTable, tables: Mapping[str, Table]) -> AsOfJoin | None:
    """Return how the query joins the table by date; None if no start or end meets a varying day."""
    ends = {name.lower() for name in (history.start, history.end, *history.repeats)}
    for _ in query.find_all(exp.Select):
        ends |= {a.alias.lower() for a in query.find_all(exp.Alias) if _names(a) and _names(a) <= ends}

    def history_columns(node: exp.Expr, names: set[str]) -> list[exp.Column]:
        named = (column for column in node.find_all(exp.Column) if column.name.lower() in names)
        return [
            c for c in named if _table_of(_relation_of([c], tables), tables) in (None, history.target.name)
        ]

    moments = []
    for low, high, _strict in (
        pair for node in query.find_all(*_COMPARISONS) for pair in _compared_sides(node)
    ):
        for side, other in ((low, high), (high, low)):
            if (
                not (used := history_columns(side, ends))
                or history_columns(other, ends)
                or side.find(exp.Query)
            ):
                continue
            if len(used) < len(list(side.find_all(exp.Column))) or has_partition(side):
                moments.append(Moment(None))
            elif _names(other) or has_partition(other):
                moments.append(_moment(other, tables))
    if not moments:
        return None
    references = [r for r in table_references(query) if full_name(r) == history.target.name]
    tests = [_as_of_columns(reference, history) for reference in references]
    tested = {id(c) for sides in tests for side in sides for c in side.find_all(exp.Column)}
    revealing = history_columns(query, ends | {name.lower() for name in history.untracked})
    exact = all(tests) and all(id(column) in tested for column in revealing)
    return AsOfJoin(history, tuple(dict.fromkeys(moments)), all(tests), exact)


def day_probes(query: exp.Query, tables: Mapping[str, Table]) -> list[tuple[exp.Select, exp.Expr | None]]:
    """Return a query of the values, as `VALUE`, of each column that a SELECT takes its partition from.

    Each comes with the test that relates `VALUE` to the partition, or None if a value simply lies in its
    partition.
    """
    labels = {table.partition_by[0].lower() for table in tables.values() if table.partition_by}
    # A column may be given the name of a partition column.
    labels -= {a.alias.lower() for a in query.find_all(exp.Alias) if not _names(a) <= labels}
    probes = []
    for select in filter(_gives_rows, query.find_all(exp.Select)):
        conditions, having = list(conditions_on(select, select)), select.args.get("having")
        if any(_names(value) <= labels for condition in conditions for value, _ in _equalities(condition)):
            continue
        for tested, grouped in (
            (conditions, False),
            (_operands(having.this, exp.And) if having else [], True),
        ):
            for value, test in _partition_tests(tested):
                if not _names(value) <= labels:
                    probe = _probe(select, value, tables, grouped)
                    if time := _as_time(probe.selects[0].this, test) if test else None:
                        probe.selects[0].set("this", time)
                    probes.append((probe, None if time else test))
    return probes


def has_partition(node: exp.Expr) -> bool:
    return any(literal.is_string and ANY_PARTITION in literal.this for literal in node.find_all(exp.Literal))


def _names(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _compared_sides(node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr, bool | None]]:
    """Return a comparison's lesser side, its greater side, and whether it is strict (None for equality)."""
    if isinstance(node, exp.Between):
        return [(node.args["low"], node.this, False), (node.this, node.args["high"], False)]
    if isinstance(node, exp.In):
        return [(node.this, item, None) for item in node.expressions]
    if isinstance(node, exp.GT | exp.GTE):
        return [(node.expression, node.this, isinstance(node, exp.GT))]
    if isinstance(node, exp.LT | exp.LTE):
        return [(node.this, node.expression, isinstance(node, exp.LT))]
    return [(node.this, node.expression, None)] if isinstance(node, exp.EQ | exp.Like) else []


def _relation_of(columns: Iterable[exp.Column], tables: Mapping[str, Table]) -> exp.Expr | None:
    """Return the one table or subquery that all these columns come from, or None if that is unclear."""
    owners = {}
    for column in columns:
        select = column.parent_select
        relations = relations_of(select)
        if column.table:
            relations = [
                relation for relation in relations if relation.alias_or_name.lower() == column.table.lower()
            ]
        elif len(relations) > 1 or (select and select.find(exp.Lateral)):
            relations = [
                r for r in relations if (name := _table_of(r, tables)) and tables[name].find(column.name)
            ]
        if len(relations) != 1:
            return None
        owners[id(relations[0])] = relations[0]
    return owners.popitem()[1] if len(owners) == 1 else None


def _table_of(relation: exp.Expr | None, tables: Mapping[str, Table]) -> str | None:
    names = (
        [full_name(reference) for reference in table_references(relation) if reference is relation]
        if relation
        else []
    )
    return next((name for name in names if name in tables), None)


def _moment(value: exp.Expr, tables: Mapping[str, Table]) -> Moment:
    if value.find(exp.Query):
        return Moment(None)
    if not _names(value):
        return Moment(value.copy())
    source = _table_of(_relation_of(value.find_all(exp.Column), tables), tables)
    if source is None or has_partition(value):
        return Moment(None)
    bare = value.transform(lambda n: build.column(n.name) if isinstance(n, exp.Column) else n)
    return Moment(bare, source, value.parent_select.meta_get(USER_SQL) if value.parent_select else None)


def _keep_user_origin(select: exp.Select, origin: str | None) -> exp.Select:
    """Mark a SELECT as the user's SQL, so that their expressions keep their HiveQL meaning."""
    if origin:
        select.meta[USER_SQL] = origin
    return select


def _as_of_columns(reference: exp.Table, history: HistoryTable) -> list[exp.Expr]:
    """Return the start and end expressions, if their conditions keep the versions valid at one moment."""
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    if not select or any(o.is_star and o.text("table").lower() in ("", alias) for o in select.expressions):
        return []
    pairs = [pair for condition in conditions_on(select, reference) for pair in _compared_sides(condition)]

    def is_only(side: exp.Expr, name: str) -> bool:
        calls = (c.name if isinstance(c, exp.Anonymous) else c.sql_name() for c in side.find_all(exp.Func))
        columns = [(c.table.lower() or alias, c.name.lower()) for c in side.find_all(exp.Column)]
        only_reformatted = all(call.lower() in _REFORMATTING_CALLS for call in calls) and not side.find(
            exp.Add, exp.Sub
        )
        return only_reformatted and columns == [(alias, name.lower())]

    starts = [(low, high) for low, high, strict in pairs if strict is False and is_only(low, history.start)]
    strictly = not history.inclusive_end
    ends = [(high, low) for low, high, strict in pairs if strict is strictly and is_only(high, history.end)]
    return next(([start, end] for start, moment in starts for end, same in ends if moment == same), [])


def _gives_rows(select: exp.Select) -> bool:
    """Return whether a SELECT feeds the result's rows, unlike a subquery in a condition or an output."""
    node: exp.Expr = select
    while parent := node.parent:
        if not isinstance(parent, _AROUND_ROWS) or (
            isinstance(parent, exp.Select) and node.arg_key == "expressions"
        ):
            return False
        node = parent
    return True


def _operands(condition: exp.Expr, kind: type[exp.Expr]) -> list[exp.Expr]:
    whole = condition.unnest()
    return (
        [p for side in whole.iter_expressions() for p in _operands(side, kind)]
        if type(whole) is kind
        else [whole]
    )


def _bounds(condition: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, bool, bool | None]]:
    """Yield each value compared with a bound made from the partition, that bound, is_upper and strict."""
    for low, high, strict in _compared_sides(condition):
        for value, bound in ((low, high), (high, low)):
            if has_partition(bound) and not _names(bound) and _names(value) and not has_partition(value):
                yield value, bound, bound is high, strict


def _equalities(condition: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    return [(value, bound) for value, bound, _, strict in _bounds(condition) if strict is None]


def _partition_tests(conditions: Sequence[exp.Expr]) -> Iterator[tuple[exp.Expr, exp.Expr | None]]:
    """Yield the values that must match an expression of the partition, or lie between two of them."""
    ends: dict[exp.Expr, dict[bool, exp.Expr]] = {}
    for condition in filter(has_partition, conditions):
        if isinstance(condition, exp.Or):
            for branch in _operands(condition, exp.Or):
                yield from _partition_tests(_operands(branch, exp.And))
        elif bounds := list(_bounds(condition)):
            for value, bound, is_upper, strict in bounds:
                if strict is not None:
                    ends.setdefault(value, {})[is_upper] = condition
                elif bound.is_string and bound.name.removesuffix("%") == ANY_PARTITION:
                    yield value, None
                else:
                    yield value, _in_terms_of_value(condition, value)
        elif isinstance(condition, _MATCHES) and len(values := set(_row_values(condition))) == 1:
            # Such as datediff(at, ${dt}) = 0.
            yield (value := values.pop()), _in_terms_of_value(condition, value)
    for value, sides in ends.items():
        if len(sides) == 2:
            yield value, _in_terms_of_value(exp.and_(*sides.values()), value)


def _row_values(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the largest subexpressions that use columns and not the partition."""
    if has_partition(node):
        yield from (value for part in node.iter_expressions() for value in _row_values(part))
    elif _names(node):
        yield node


def _in_terms_of_value(test: exp.Expr, value: exp.Expr) -> exp.Expr:
    return test.transform(lambda node: build.column(VALUE) if node == value else node)


def _as_time(value: exp.Expr, test: exp.Expr) -> exp.Expr | None:
    """Convert seconds or milliseconds since 1970 to a time as text, if `test` treats the value so."""
    for call in test.find_all(exp.Anonymous):
        if call.name.lower().endswith("unix_timestamp") and has_partition(call):
            unit = build.literal(1000 if call.find_ancestor(exp.Mul) else 1)
            seconds = exp.Div(this=exp.paren(value), expression=unit)
            return build.call("from_unixtime", exp.cast(seconds, exp.DType.BIGINT))
    return None


def _probe(select: exp.Select, value: exp.Expr, tables: Mapping[str, Table], grouped: bool) -> exp.Select:
    """Return a query of `value` over the rows or groups of `select`, for all partitions at once."""
    if grouped:
        outputs = {
            output.alias.lower(): output.this for output in select.selects if isinstance(output, exp.Alias)
        }
        value = outputs.get(value.name.lower(), value) if isinstance(value, exp.Column) else value
    owner = None if grouped else _relation_of(value.find_all(exp.Column), tables)
    probe = _keep_user_origin(
        exp.Select(expressions=[build.named(value.copy(), VALUE)]), select.meta_get(USER_SQL)
    )
    if owner is None:
        whole = select.copy()
        for part in ("from_", "joins", "laterals", "where", *(["group"] if grouped else [])):
            probe.set(part, whole.args.get(part))
    else:
        # Without its conditions on the partition, a join could multiply the rows by the number of days.
        probe.set("from_", exp.From(this=owner.copy()))
        own_conditions = [
            c for c in conditions_on(select, owner) if _relation_of(c.find_all(exp.Column), tables) is owner
        ]
        probe.where(*(condition.copy() for condition in own_conditions), copy=False)
    if steps := _visible_ctes(select):
        probe.set("with_", exp.With(expressions=[step.copy() for step in steps]))
    for clause in list(probe.find_all(exp.Where, exp.Having, exp.Join)):
        test = clause.args.get("on" if isinstance(clause, exp.Join) else "this")
        for condition in list(test.flatten() if isinstance(test, exp.And) else filter(None, [test])):
            if has_partition(condition):
                condition.replace(exp.true())
    return probe


def _visible_ctes(select: exp.Select) -> list[exp.Expr]:
    """Return the WITH steps that a SELECT can read, the outermost first."""
    steps: list[exp.Expr] = list(select.ctes)
    node: exp.Expr = select
    while parent := node.parent:
        if isinstance(parent, exp.With):
            steps[:0] = parent.expressions[: node.index]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            steps[:0] = parent.ctes
        node = parent
    return steps
