"""Translate a SELECT, clause by clause. A clause that is not named here is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.hiveql import aggregates
from sqlkit.sql.hiveql.casts import cast, union_type
from sqlkit.sql.hiveql.expressions import Expressions, direction, name_and_arguments
from sqlkit.sql.hiveql.grouping import group_by, require_grouped
from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.operators import comparison
from sqlkit.sql.hiveql.refusals import blamed, only, uncompared
from sqlkit.sql.hiveql.scope import Field, Scope, TranslatedQuery
from sqlkit.sql.hiveql.templates import helper, in_zone
from sqlkit.sql.hiveql.values import UNSURE, Refusal, Value, quoted
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import FILE_COLUMN, Table, full_name

_ENDINGS = ("order", "sort", "cluster", "distribute", "limit", "offset")
_CLAUSES = (
    "with_",
    "expressions",
    "distinct",
    "from_",
    "joins",
    "laterals",
    "where",
    "group",
    "having",
    "windows",
)
_JOINS = {
    ("", ""): "JOIN",
    ("", "INNER"): "JOIN",
    ("", "CROSS"): "JOIN",
    ("LEFT", "SEMI"): "SEMI JOIN",
    **{(side, kind): f"{side} JOIN" for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")},
}
Steps = Mapping[str, Sequence[Field]]


class Warehouse(Protocol):
    timezone: str
    """That of the Hive server whose answers are wanted."""

    def render(self, tree: exp.Expr) -> str:
        """A table's name, or a query that is not a user's."""

    def probe(self, sql: str) -> pa.Table:
        """The rows of a query that reads none."""

    def table(self, name: str) -> Table: ...


class Translator:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse, self._table = warehouse, cache(warehouse.table)

    def rows(self, node: exp.Expr, outer: Scope | None = None, *, steps: Steps) -> TranslatedQuery:
        if isinstance(node, exp.Subquery):
            only(node, "this", "alias", "laterals", "joins")
            return self.rows(node.this, outer, steps=steps)
        with blamed(node), in_zone(self._warehouse.timezone):
            if not isinstance(node, exp.Query):
                raise uncompared(node)
            if not is_user_query(node):
                sql = self._warehouse.render(node)
                schema = self._warehouse.probe(f"SELECT * FROM ({sql}) LIMIT 0").schema
                return TranslatedQuery(sql, [Field("", each.name, Value("", each.type)) for each in schema])
            start, steps = self._steps(node, steps)
            scope = self._scope(node, outer, steps)
            rows = (self._select if isinstance(node, exp.Select) else self._combined)(node, scope, steps)
            return TranslatedQuery(start + rows.sql + _ending(node, scope, rows), rows.outputs)

    def _scope(self, node: exp.Expr, outer: Scope | None, steps: Steps) -> Scope:
        evaluate = lambda sql: self._warehouse.probe(f"SELECT {sql}")[0][0].as_py()  # noqa: E731
        return Scope(partial(self.rows, steps=steps), evaluate, outer)

    def _steps(self, node: exp.Query, steps: Steps) -> tuple[str, Steps]:
        spelt = []
        for step in node.ctes:
            only(step.parent or step, "expressions")
            only(step, "this", "alias")
            only(step.args["alias"], "this")
            rows = self.rows(step.this, steps=steps)
            steps = {**steps, step.alias.lower(): rows.outputs}
            spelt.append(f"{quoted(step.alias)} AS ({rows.sql})")
        return f"WITH {', '.join(spelt)} " if spelt else "", steps

    def _combined(self, node: exp.Expr, scope: Scope, steps: Steps) -> TranslatedQuery:
        only(node, "with_", "this", "expression", "distinct", *_ENDINGS)
        # A long chain is read as a list, which spares the stack.
        parts, first = [node.expression], node.this
        while _continues(first, node):
            parts, first = [first.expression, *parts], first.this
        sides = [self.rows(part, scope.outer, steps=steps) for part in (first, *parts)]
        if len(widths := {len(side.outputs) for side in sides}) > 1:
            raise Refusal(
                f"the sides of {node.key.upper()} have {' and '.join(map(str, sorted(widths)))} columns"
            )
        kinds = [each.value.type for each in sides[0].outputs]
        for side in sides[1:]:
            kinds = [
                union_type(kind, each.value.type) for kind, each in zip(kinds, side.outputs, strict=True)
            ]
        operator = f" {node.key.upper()}{'' if node.args.get('distinct') else ' ALL'} "
        sql = operator.join(f"({_converted(side, kinds)})" for side in sides)
        outputs = []
        for kind, *column in zip(kinds, *(side.outputs for side in sides), strict=True):
            declared = {each.value.declared for each in column}
            value = Value("", kind, declared=declared.pop() if len(declared) == 1 else UNSURE)
            outputs.append(replace(column[0], value=value))
        scope.fields = _fields("_u1", outputs)
        return TranslatedQuery(f'SELECT * FROM ({sql}) AS "_u1"', scope.fields)

    def _select(self, node: exp.Expr, scope: Scope, steps: Steps) -> TranslatedQuery:
        only(node, "hint", *_CLAUSES, *_ENDINGS)
        clauses = [self._from(node, scope, steps)]
        scope.windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        if where := node.args.get("where"):
            clauses.append(f"WHERE {Expressions(scope, 'WHERE').condition(where.this)}")
        group, having, distinct = (node.args.get(key) for key in ("group", "having", "distinct"))
        if distinct:
            only(distinct)
        if group and distinct:
            raise Refusal("Hive 2.3 takes SELECT DISTINCT or GROUP BY, but not both")
        if group:
            clauses.append(group_by(group, scope))
        scope.ungrouped.clear()
        if generator := _generator(node):
            alone, names = generator
            join, outputs = _lateral(alone, "_generated", names, False, scope)
            if group:
                raise Refusal("Hive takes no GROUP BY beside a function that gives rows")
            clauses[0] += join
        else:
            outputs = _outputs(node.expressions, scope)
        if having:
            if not group:
                with blamed(having):
                    raise Refusal("Hive takes HAVING only after GROUP BY")
            # An output's name counts, unless a key has that name too.
            keys = {each.name.lower() for each in scope.fields if each.value.sql in scope.keys}
            scope.aliases = [each for each in outputs if each.name.lower() not in keys]
            clauses.append(f"HAVING {Expressions(scope, 'HAVING', aggregates=True).condition(having.this)}")
        require_grouped(scope)
        listed = ", ".join(f"{each.value.sql} AS {quoted(each.name)}" for each in outputs)
        if scope.has_sets:
            # Of no rows at all, Hive makes no total.
            clauses.append(f"{'AND' if having else 'HAVING'} count(*) > 0")
        if scope.has_extra_set:
            clauses.append(f"AND grouping({', '.join(scope.keys)}) > 0")
        return TranslatedQuery(
            " ".join(filter(None, ["SELECT DISTINCT" if distinct else "SELECT", listed, *clauses])), outputs
        )

    def _from(self, node: exp.Expr, scope: Scope, steps: Steps) -> str:
        if not (first := node.args.get("from_")):
            return "FROM (SELECT 1)"
        joins = node.args.get("joins") or []
        laterals = [*first.this.args.get("laterals", ()), *(node.args.get("laterals") or ())]
        if laterals and (joins or _is_bracketed_join(first.this)):
            with blamed(laterals[0]):
                raise Refusal("Hive takes no LATERAL VIEW beside a JOIN: put one of them in a subquery")
        sql = f"FROM {self._joined(first.this, joins, scope, steps)}"
        for part in laterals:
            with blamed(part):
                only(part, "this", "view", "outer", "alias")
                if not part.args.get("view") or not part.alias:
                    raise Refusal("write LATERAL VIEW function(…) alias AS column")
                joined, fields = _lateral(
                    part.this, part.alias, part.alias_column_names, part.args.get("outer"), scope
                )
                sql += joined
                _add(scope, fields)
        return sql

    def _joined(self, first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope, steps: Steps) -> str:
        start = len(scope.fields)
        sql = self._relation(first, scope, steps)
        for join in joins:
            with blamed(join):
                sql += self._join(join, start, scope, steps)
        return sql

    def _join(self, join: exp.Expr, start: int, scope: Scope, steps: Steps) -> str:
        """The fields from `start` on are those of its left side."""
        only(join, "this", "on", "using", "side", "kind")
        if not (words := _JOINS.get((join.text("side").upper(), join.text("kind").upper()))):
            raise uncompared(join)
        before = len(scope.fields)
        relation = self._relation(join.this, scope, steps)
        if names := [key.name.lower() for key in join.args.get("using") or ()]:
            condition = _using(names, scope.fields[start:before], scope.fields[before:], words, scope)
        else:
            condition = Expressions(scope, "ON").condition(join.args.get("on") or exp.true())
        if words == "SEMI JOIN":
            del scope.fields[before:]
        return f" {words} {relation} ON {condition}"

    def _relation(self, node: exp.Expr, scope: Scope, steps: Steps) -> str:
        with blamed(node):
            if _is_bracketed_join(node):
                only(node, "this", "joins")
                return f"({self._joined(node.this, node.this.args['joins'], scope, steps)})"
            if alias := node.args.get("alias"):
                only(alias, "this")
            if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
                only(node, "this", "db", "alias", "laterals", "joins")
                if node.db:
                    sql = self._warehouse.render(build.table(name := full_name(node)))
                    outputs: Sequence[Field] = _stored(self._table(name))
                elif node.name.lower() in steps:
                    sql, outputs = quoted(node.name), steps[node.name.lower()]
                else:
                    raise Refusal(f"the WITH step {node.name} cannot be read here")
            elif isinstance(node, exp.Subquery):
                if not node.alias:
                    raise Refusal("Hive needs a name after the brackets of a subquery in FROM")
                rows = self.rows(node, steps=steps)
                sql, outputs = f"({rows.sql})", rows.outputs
            else:
                raise uncompared(node)
            _add(scope, _fields(node.alias_or_name, outputs))
            return f"{sql} AS {quoted(node.alias_or_name)}"


def padded(rows: TranslatedQuery) -> str:
    """A char is shown with its padding."""
    if not any(each.value.padded for each in rows.outputs):
        return rows.sql
    outputs = (
        (f"rpad(#{n}, {each.value.padded}, chr(32))" if each.value.padded else f"#{n}")
        + f" AS {quoted(each.name)}"
        for n, each in enumerate(rows.outputs, 1)
    )
    return f"SELECT {', '.join(outputs)} FROM ({rows.sql})"


def _is_bracketed_join(node: exp.Expr) -> bool:
    """As in `FROM (a JOIN b ON …) JOIN c`. sqlglot hangs the inner joins on their first table."""
    inner = node.this if isinstance(node, exp.Subquery) else None
    return isinstance(inner, exp.Table | exp.Subquery) and bool(inner.args.get("joins"))


def _using(names: list[str], left: Sequence[Field], right: Sequence[Field], words: str, scope: Scope) -> str:
    """The bare name of a key stands for the left column, where the join keeps that equal to either."""
    if words == "SEMI JOIN":
        raise Refusal("Hive takes no USING in a LEFT SEMI JOIN: write ON a.x = b.x")
    conditions = []
    for name in names:
        ours, theirs = ([each for each in side if each.name.lower() == name] for side in (left, right))
        if (known := scope.joined_by_name.get(name)) in ours and known:
            ours = [known]
        if len(ours) != 1 or len(theirs) != 1:
            raise Refusal(f"each side of USING needs exactly one column {name}: write ON a.{name} = b.{name}")
        conditions.append(comparison("=", ours[0].value, theirs[0].value).sql)
        scope.joined_by_name[name] = ours[0] if words in ("JOIN", "LEFT JOIN") else None
    return " AND ".join(conditions)


def _continues(left: exp.Expr, node: exp.Expr) -> bool:
    same = type(left) is type(node) and left.args.get("distinct") == node.args.get("distinct")
    return same and not any(left.args.get(key) for key in ("with_", "by_name", *_ENDINGS))


def _converted(rows: TranslatedQuery, kinds: Sequence[pa.DataType]) -> str:
    if [each.value.type for each in rows.outputs] == kinds:
        return rows.sql
    outputs = (
        f"{cast(Value(f'#{n}', each.value.type), kind).sql} AS {quoted(each.name)}"
        for n, (each, kind) in enumerate(zip(rows.outputs, kinds, strict=True), 1)
    )
    return f"SELECT {', '.join(outputs)} FROM ({rows.sql})"


def _stored(table: Table) -> list[Field]:
    return [
        Field(
            "",
            c.name,
            Value("", c.type, declared=c.declared and c.formatted_type),
            c.name.lower() != FILE_COLUMN,
        )
        for c in table.columns
    ]


def _fields(table: str, outputs: Sequence[Field]) -> list[Field]:
    names = [each.name.lower() for each in outputs]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise Refusal(f"{table} has two columns named {twice}; give one another name with AS")
    return [
        Field(
            table,
            f.name,
            Value(f"{quoted(table)}.{quoted(f.name)}", f.value.type, None, True, f.value.declared),
            f.starred,
        )
        for f in outputs
    ]


def _add(scope: Scope, fields: Sequence[Field]) -> None:
    if fields[0].table.lower() in {each.table.lower() for each in scope.fields}:
        raise Refusal(f"two tables are called {fields[0].table}; give one another name")
    scope.fields += fields


def _generator(node: exp.Expr) -> tuple[exp.Expr, list[str]] | None:
    """The function that gives rows, if that is all a SELECT has, and the names for its columns."""
    (first, *others), names = node.expressions, []
    if isinstance(first, exp.Alias | exp.Aliases):
        first, names = first.this, [name.name for name in first.expressions or [first.args["alias"]]]
    alone = not others and isinstance(first, exp.Anonymous) and first.name.lower() in aggregates.GENERATORS
    return (first, names) if alone else None


def _lateral(
    node: exp.Expr, alias: str, names: Sequence[str], outer: object, scope: Scope
) -> tuple[str, list[Field]]:
    with blamed(node):
        name, arguments = name_and_arguments(node) or ("", [])
        if name not in aggregates.GENERATORS:
            raise Refusal(
                f"a LATERAL VIEW takes {', '.join(aggregates.GENERATORS)} here, not {name or node.sql()}"
            )
        rows = aggregates.generated(name, [Expressions(scope, f"{name}()").value(each) for each in arguments])
        row = Value(f'{quoted(alias)}."_row"', rows.type.value_type)
        if names and len(names) != row.type.num_fields:
            raise Refusal(f"{name}() gives {row.type.num_fields} columns here, but AS names {len(names)}")
        fields = [
            Field(alias, given, replace(member(row, own), is_column=True))
            for given, own in zip(names or row.type.names, row.type.names, strict=True)
        ]
        items = helper("or_null", rows.sql) if outer else rows.sql
        return f' CROSS JOIN unnest({items}) AS {quoted(alias)}("_row")', fields


def _outputs(nodes: Sequence[exp.Expr], scope: Scope) -> list[Field]:
    outputs: list[Field] = []
    expressions = Expressions(scope, "SELECT", aggregates=True, windows=True)
    for place, node in enumerate(nodes):
        if not isinstance(node, exp.Star) and not (isinstance(node, exp.Column) and node.is_star):
            value, named = expressions.value(node.unalias()), node.unnest()
            name = named.output_name if isinstance(named, exp.Alias | exp.Column | exp.Dot) else f"_c{place}"
            outputs.append(Field("", name, value))
            continue
        with blamed(node):
            only(node if isinstance(node, exp.Star) else node.this)
            outputs += [replace(each, table="") for each in scope.star(node.text("table"))]
    return outputs


def _ending(node: exp.Expr, scope: Scope, rows: TranslatedQuery) -> str:
    """With one reducer, SORT BY and CLUSTER BY order all rows, and DISTRIBUTE BY does nothing."""
    scope.aliases, sql = rows.outputs, ""
    expressions = Expressions(
        scope, "ORDER BY", aggregates=bool(scope.keys or scope.aggregates), windows=True
    )
    for key in node.args["distribute"].expressions if node.args.get("distribute") else ():
        expressions.value(key.this if isinstance(key, exp.Ordered) else key)
    if order := node.args.get("order") or node.args.get("sort") or node.args.get("cluster"):
        spelt = []
        for key in order.expressions:
            if isinstance(key, exp.Ordered) and key.this.is_int:
                with blamed(key):
                    if not isinstance(order, exp.Order) or type(order) is not exp.Order:
                        raise Refusal("only ORDER BY takes a column's number")
                    if not 0 < int(key.this.to_py()) <= len(rows.outputs):
                        raise Refusal(f"there is no column number {key.this.sql()} to order by")
                spelt.append(f"{key.this.to_py()} {direction(key)}")
                continue
            spelt.append(expressions.ordering([key]))
            selected = [each.value.sql for each in rows.outputs]
            if node.args.get("distinct") and isinstance(node, exp.Select):
                with blamed(key):
                    for column in key.find_all(exp.Column):
                        if (
                            scope.column(column).sql not in selected
                            and expressions.value(key.this).sql not in selected
                        ):
                            raise Refusal("after SELECT DISTINCT, only what is selected can be ordered by")
        require_grouped(scope)
        sql = f" ORDER BY {', '.join(spelt)}"
    for word in ("limit", "offset"):
        if clause := node.args.get(word):
            only(clause, "expression")
            with blamed(clause):
                if not (isinstance(clause.expression, exp.Literal) and clause.expression.is_int):
                    raise Refusal(f"{word.upper()} takes a whole number")
            sql += f" {word.upper()} {clause.expression.to_py()}"
    return sql
