"""Translate a SELECT for DuckDB, clause by clause. A clause that is not handled here is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.hiveql import aggregates
from sqlkit.sql.hiveql.casts import cast, union_type
from sqlkit.sql.hiveql.expressions import ExpressionTranslator, direction, name_and_arguments
from sqlkit.sql.hiveql.grouping import group_by, require_grouped
from sqlkit.sql.hiveql.nested import member
from sqlkit.sql.hiveql.operators import comparison
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal, allow_only, not_compared, refusals_at
from sqlkit.sql.hiveql.scope import QueryColumn, Scope, TranslatedQuery
from sqlkit.sql.hiveql.templates import helper, in_zone
from sqlkit.sql.hiveql.values import UNKNOWN_TYPE, Value, quote
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import FILE_COLUMN, Table, full_name

ENDING_CLAUSES = ("order", "sort", "cluster", "distribute", "limit", "offset")
SELECT_CLAUSES = (
    "expressions",
    "distinct",
    "from_",
    "joins",
    "laterals",
    "where",
    "group",
    "having",
    "windows",
    "with_",
    "hint",
    *ENDING_CLAUSES,
)
JOINS = {
    ("", ""): "JOIN",
    ("", "INNER"): "JOIN",
    ("", "CROSS"): "JOIN",
    ("LEFT", "SEMI"): "SEMI JOIN",
    **{(side, kind): f"{side} JOIN" for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")},
}
Ctes = Mapping[str, Sequence[QueryColumn]]


class DuckDBCatalog(Protocol):
    """The interface through which the translator uses the DuckDB engine."""

    timezone: str
    """The time zone of the Hive server whose results must be matched."""

    def render(self, tree: exp.Expr) -> str:
        """Render a table's name, or one of sqlkit's own queries."""

    def probe(self, sql: str) -> pa.Table:
        """Run a query that reads no stored rows, to get a constant or a schema."""

    def table(self, name: str) -> Table: ...


class QueryTranslator:
    """Translates a user's query, and its subqueries, to a `TranslatedQuery`.

    `hiveql.translate` calls it for the DuckDB engine, and `clusters.analysis` extends it for the others.
    """

    def __init__(self, catalog: DuckDBCatalog) -> None:
        self._catalog, self._table = catalog, cache(catalog.table)

    def translate(self, node: exp.Expr, outer: Scope | None = None, *, ctes: Ctes) -> TranslatedQuery:
        if isinstance(node, exp.Subquery):
            allow_only(node, "this", "alias", "laterals", "joins")
            return self.translate(node.this, outer, ctes=ctes)
        with refusals_at(node), in_zone(self._catalog.timezone):
            if not isinstance(node, exp.Query):
                raise not_compared(node)
            if not is_user_query(node):
                sql = self._catalog.render(node)
                schema = self._catalog.probe(f"SELECT * FROM ({sql}) LIMIT 0").schema
                return TranslatedQuery(
                    sql, [QueryColumn("", field.name, Value("", field.type)) for field in schema]
                )
            with_clause, ctes = self._with_clause(node, ctes)
            scope = self._scope(node, outer, ctes)
            rows = (self._select if isinstance(node, exp.Select) else self._set_operation)(node, scope, ctes)
            return TranslatedQuery(with_clause + rows.sql + _order_and_limit(node, scope, rows), rows.outputs)

    def _scope(self, node: exp.Expr, outer: Scope | None, ctes: Ctes) -> Scope:
        evaluate = lambda sql: self._catalog.probe(f"SELECT {sql}")[0][0].as_py()  # noqa: E731
        return Scope(partial(self.translate, ctes=ctes), evaluate, outer)

    def _with_clause(self, node: exp.Query, ctes: Ctes) -> tuple[str, Ctes]:
        """Return the WITH clause, and the CTEs that are visible after it."""
        definitions = []
        for cte in node.ctes:
            allow_only(cte.parent or cte, "expressions")
            allow_only(cte, "this", "alias")
            allow_only(cte.args["alias"], "this")
            rows = self.translate(cte.this, ctes=ctes)
            ctes = {**ctes, cte.alias.lower(): rows.outputs}
            definitions.append(f"{quote(cte.alias)} AS ({rows.sql})")
        return f"WITH {', '.join(definitions)} " if definitions else "", ctes

    def _set_operation(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> TranslatedQuery:
        allow_only(node, "with_", "this", "expression", "distinct", *ENDING_CLAUSES)
        # A long chain is flattened, because recursion would overflow the stack.
        parts, first = [node.expression], node.this
        while _continues_chain(first, node):
            parts, first = [first.expression, *parts], first.this
        sides = [self.translate(part, scope.outer, ctes=ctes) for part in (first, *parts)]
        if len(widths := {len(side.outputs) for side in sides}) > 1:
            raise Refusal(
                f"the sides of {node.key.upper()} have {' and '.join(map(str, sorted(widths)))} columns"
            )
        kinds = [field.value.type for field in sides[0].outputs]
        for side in sides[1:]:
            kinds = [
                union_type(kind, field.value.type) for kind, field in zip(kinds, side.outputs, strict=True)
            ]
        operator = f" {node.key.upper()}{'' if node.args.get('distinct') else ' ALL'} "
        sql = operator.join(f"({_cast_outputs(side, kinds)})" for side in sides)
        outputs = []
        for kind, *column in zip(kinds, *(side.outputs for side in sides), strict=True):
            declared = {field.value.declared for field in column}
            value = Value("", kind, declared=declared.pop() if len(declared) == 1 else UNKNOWN_TYPE)
            outputs.append(replace(column[0], value=value))
        scope.fields = _qualify_fields("_u1", outputs)
        return TranslatedQuery(f'SELECT * FROM ({sql}) AS "_u1"', scope.fields)

    def _select(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> TranslatedQuery:
        allow_only(node, *SELECT_CLAUSES)
        clauses = [self._from(node, scope, ctes)]
        scope.windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        if where := node.args.get("where"):
            clauses.append(f"WHERE {ExpressionTranslator(scope, 'WHERE').condition(where.this)}")
        group, having, distinct = (node.args.get(key) for key in ("group", "having", "distinct"))
        if distinct:
            allow_only(distinct)
        if group and distinct:
            raise DialectRefusal("Hive 2.3 takes SELECT DISTINCT or GROUP BY, but not both")
        if group:
            clauses.append(group_by(group, scope))
        scope.ungrouped.clear()
        if generator := _generator(node):
            call, names = generator
            items, outputs = _lateral(call, "_generated", names, False, scope, '"_generated"."_row"')
            if group:
                raise DialectRefusal("Hive takes no GROUP BY beside a function that gives rows")
            clauses[0] += f' CROSS JOIN unnest({items}) AS "_generated"("_row")'
        else:
            outputs = _outputs(node.expressions, scope)
        if having:
            if not group:
                with refusals_at(having):
                    raise DialectRefusal("Hive takes HAVING only after GROUP BY")
            # HAVING can use an output's name, unless a key has that name too.
            keys = {field.name.lower() for field in scope.fields if field.value.sql in scope.keys}
            scope.aliases = [field for field in outputs if field.name.lower() not in keys]
            clauses.append(
                f"HAVING {ExpressionTranslator(scope, 'HAVING', aggregates=True).condition(having.this)}"
            )
        require_grouped(scope)
        columns = ", ".join(f"{field.value.sql} AS {quote(field.name)}" for field in outputs)
        if scope.has_sets:
            # Hive returns no total row for an empty input.
            clauses.append(f"{'AND' if having else 'HAVING'} count(*) > 0")
        if scope.has_extra_set:
            clauses.append(f"AND grouping({', '.join(scope.keys)}) > 0")
        return TranslatedQuery(
            " ".join(filter(None, ["SELECT DISTINCT" if distinct else "SELECT", columns, *clauses])), outputs
        )

    def _from(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> str:
        if not (first := node.args.get("from_")):
            return "FROM (SELECT 1)"
        joins = node.args.get("joins") or []
        laterals = [*first.this.args.get("laterals", ()), *(node.args.get("laterals") or ())]
        if laterals and (joins or _is_bracketed_join(first.this)):
            with refusals_at(laterals[0]):
                raise DialectRefusal(
                    "Hive takes no LATERAL VIEW beside a JOIN: put one of them in a subquery"
                )
        sql = f"FROM {self._join_chain(first.this, joins, scope, ctes)}"
        name = quote(first.this.alias_or_name)
        for number, part in enumerate(laterals):
            with refusals_at(part):
                allow_only(part, "this", "view", "outer", "alias")
                if not part.args.get("view") or not part.alias:
                    raise Refusal("write LATERAL VIEW function(…) alias AS column")
                row, is_outer = quote(f"sqlkit row {number}"), part.args.get("outer")
                items, fields = _lateral(
                    part.this, part.alias, part.alias_column_names, is_outer, scope, f"{name}.{row}"
                )
                # A join to unnest would first group by the whole array, which takes far more time and memory.
                sql = f"FROM (SELECT {name}.*, unnest({items}) AS {row} {sql}) AS {name}"
                _add_fields(scope, fields)
        return sql

    def _join_chain(self, first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope, ctes: Ctes) -> str:
        start = len(scope.fields)
        sql = self._relation(first, scope, ctes)
        for join in joins:
            with refusals_at(join):
                sql += self._join(join, start, scope, ctes)
        return sql

    def _join(self, join: exp.Expr, start: int, scope: Scope, ctes: Ctes) -> str:
        """Translate one join. Its left side has the fields of `scope` from position `start` on."""
        allow_only(join, "this", "on", "using", "side", "kind")
        if not (keyword := JOINS.get((join.text("side").upper(), join.text("kind").upper()))):
            raise not_compared(join)
        before = len(scope.fields)
        relation = self._relation(join.this, scope, ctes)
        if names := [key.name.lower() for key in join.args.get("using") or ()]:
            condition = _using(names, scope.fields[start:before], scope.fields[before:], keyword, scope)
        else:
            condition = ExpressionTranslator(scope, "ON").condition(join.args.get("on") or exp.true())
        if keyword == "SEMI JOIN":
            del scope.fields[before:]
        return f" {keyword} {relation} ON {condition}"

    def _relation(self, node: exp.Expr, scope: Scope, ctes: Ctes) -> str:
        with refusals_at(node):
            if _is_bracketed_join(node):
                allow_only(node, "this", "joins")
                return f"({self._join_chain(node.this, node.this.args['joins'], scope, ctes)})"
            if alias := node.args.get("alias"):
                allow_only(alias, "this")
            if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
                allow_only(node, "this", "db", "alias", "laterals", "joins")
                if node.db:
                    sql = self._catalog.render(build.table(name := full_name(node)))
                    outputs: Sequence[QueryColumn] = _table_fields(self._table(name))
                elif node.name.lower() in ctes:
                    sql, outputs = quote(node.name), ctes[node.name.lower()]
                else:
                    raise Refusal(f"the CTE {node.name} cannot be read here")
            elif isinstance(node, exp.Subquery):
                if not node.alias:
                    raise DialectRefusal("Hive needs a name after the brackets of a subquery in FROM")
                rows = self.translate(node, ctes=ctes)
                sql, outputs = f"({rows.sql})", rows.outputs
            else:
                raise not_compared(node)
            _add_fields(scope, _qualify_fields(node.alias_or_name, outputs))
            return f"{sql} AS {quote(node.alias_or_name)}"


def pad_chars(rows: TranslatedQuery) -> str:
    """Return the query's SQL with each char padded to its length, as Hive shows it."""
    if not any(field.value.char_length for field in rows.outputs):
        return rows.sql
    outputs = (
        (f"rpad(#{n}, {field.value.char_length}, chr(32))" if field.value.char_length else f"#{n}")
        + f" AS {quote(field.name)}"
        for n, field in enumerate(rows.outputs, 1)
    )
    return f"SELECT {', '.join(outputs)} FROM ({rows.sql})"


def _is_bracketed_join(node: exp.Expr) -> bool:
    """Detect `FROM (a JOIN b ON …) JOIN c`. sqlglot attaches the inner joins to their first table."""
    inner = node.this if isinstance(node, exp.Subquery) else None
    return isinstance(inner, exp.Table | exp.Subquery) and bool(inner.args.get("joins"))


def _using(
    names: list[str], left: Sequence[QueryColumn], right: Sequence[QueryColumn], keyword: str, scope: Scope
) -> str:
    """Return USING as a condition. After an inner or a left join, a key's bare name means the left column."""
    if keyword == "SEMI JOIN":
        raise DialectRefusal("Hive takes no USING in a LEFT SEMI JOIN: write ON a.x = b.x")
    conditions = []
    for name in names:
        on_left, on_right = (
            [field for field in side if field.name.lower() == name] for side in (left, right)
        )
        if (earlier := scope.joined_by_name.get(name)) in on_left and earlier:
            on_left = [earlier]
        if len(on_left) != 1 or len(on_right) != 1:
            raise Refusal(f"each side of USING needs exactly one column {name}: write ON a.{name} = b.{name}")
        conditions.append(comparison("=", on_left[0].value, on_right[0].value).sql)
        scope.joined_by_name[name] = on_left[0] if keyword in ("JOIN", "LEFT JOIN") else None
    return " AND ".join(conditions)


def _continues_chain(left: exp.Expr, node: exp.Expr) -> bool:
    """Return whether `left` is part of the same chain of set operations as `node`."""
    same = type(left) is type(node) and left.args.get("distinct") == node.args.get("distinct")
    return same and not any(left.args.get(key) for key in ("with_", "by_name", *ENDING_CLAUSES))


def _cast_outputs(rows: TranslatedQuery, kinds: Sequence[pa.DataType]) -> str:
    if [field.value.type for field in rows.outputs] == kinds:
        return rows.sql
    outputs = (
        f"{cast(Value(f'#{n}', field.value.type), kind).sql} AS {quote(field.name)}"
        for n, (field, kind) in enumerate(zip(rows.outputs, kinds, strict=True), 1)
    )
    return f"SELECT {', '.join(outputs)} FROM ({rows.sql})"


def _table_fields(table: Table) -> list[QueryColumn]:
    return [
        QueryColumn(
            "",
            c.name,
            Value("", c.type, declared=c.declared and c.formatted_type),
            c.name.lower() != FILE_COLUMN,
        )
        for c in table.columns
    ]


def _qualify_fields(table: str, outputs: Sequence[QueryColumn]) -> list[QueryColumn]:
    names = [each.name.lower() for each in outputs]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise Refusal(f"{table} has two columns named {twice}; give one another name with AS")
    return [
        QueryColumn(
            table,
            f.name,
            Value(f"{quote(table)}.{quote(f.name)}", f.value.type, None, True, f.value.declared),
            f.in_star,
        )
        for f in outputs
    ]


def _add_fields(scope: Scope, fields: Sequence[QueryColumn]) -> None:
    if fields[0].table.lower() in {each.table.lower() for each in scope.fields}:
        raise Refusal(f"two tables are called {fields[0].table}; give one another name")
    scope.fields += fields


def _generator(node: exp.Expr) -> tuple[exp.Expr, list[str]] | None:
    """Return the table-generating function that is a SELECT's only output, if any, and its column names."""
    (first, *others), names = node.expressions, []
    if isinstance(first, exp.Alias | exp.Aliases):
        first, names = first.this, [name.name for name in first.expressions or [first.args["alias"]]]
    alone = not others and isinstance(first, exp.Anonymous) and first.name.lower() in aggregates.GENERATORS
    return (first, names) if alone else None


def _lateral(
    node: exp.Expr, alias: str, names: Sequence[str], outer: object, scope: Scope, row_sql: str
) -> tuple[str, list[QueryColumn]]:
    """Return the list of a table-generating function's rows, and its columns as parts of `row_sql`."""
    with refusals_at(node):
        name, arguments = name_and_arguments(node) or ("", [])
        if name not in aggregates.GENERATORS:
            raise Refusal(
                f"a LATERAL VIEW takes {', '.join(aggregates.GENERATORS)} here, not {name or node.sql()}"
            )
        rows = aggregates.generate_rows(
            name, [ExpressionTranslator(scope, f"{name}()").value(argument) for argument in arguments]
        )
        row = Value(row_sql, rows.type.value_type)
        if names and len(names) != row.type.num_fields:
            raise Refusal(f"{name}() gives {row.type.num_fields} columns here, but AS names {len(names)}")
        fields = [
            QueryColumn(alias, column, replace(member(row, struct_field), is_column=True))
            for column, struct_field in zip(names or row.type.names, row.type.names, strict=True)
        ]
        return helper("or_null", rows.sql) if outer else rows.sql, fields


def _outputs(nodes: Sequence[exp.Expr], scope: Scope) -> list[QueryColumn]:
    outputs: list[QueryColumn] = []
    expressions = ExpressionTranslator(scope, "SELECT", aggregates=True, windows=True)
    for position, node in enumerate(nodes):
        if not isinstance(node, exp.Star) and not (isinstance(node, exp.Column) and node.is_star):
            value, inner = expressions.value(node.unalias()), node.unnest()
            name = (
                inner.output_name if isinstance(inner, exp.Alias | exp.Column | exp.Dot) else f"_c{position}"
            )
            outputs.append(QueryColumn("", name, value))
            continue
        with refusals_at(node):
            allow_only(node if isinstance(node, exp.Star) else node.this)
            outputs += [replace(each, table="") for each in scope.star(node.text("table"))]
    return outputs


def _order_and_limit(node: exp.Expr, scope: Scope, rows: TranslatedQuery) -> str:
    """Translate the ordering and the limit, as if Hive had one reducer.

    SORT BY and CLUSTER BY then order all rows, and DISTRIBUTE BY does nothing.
    """
    scope.aliases, sql = rows.outputs, ""
    expressions = ExpressionTranslator(
        scope, "ORDER BY", aggregates=bool(scope.keys or scope.has_aggregates), windows=True
    )
    for key in node.args["distribute"].expressions if node.args.get("distribute") else ():
        expressions.value(key.this if isinstance(key, exp.Ordered) else key)
    if order := node.args.get("order") or node.args.get("sort") or node.args.get("cluster"):
        sort_keys = []
        for key in order.expressions:
            if isinstance(key, exp.Ordered) and key.this.is_int:
                with refusals_at(key):
                    if not isinstance(order, exp.Order) or type(order) is not exp.Order:
                        raise Refusal("only ORDER BY takes a column's number")
                    if not 0 < int(key.this.to_py()) <= len(rows.outputs):
                        raise Refusal(f"there is no column number {key.this.sql()} to order by")
                sort_keys.append(f"{key.this.to_py()} {direction(key)}")
                continue
            sort_keys.append(expressions.ordering([key]))
            selected = [field.value.sql for field in rows.outputs]
            if node.args.get("distinct") and isinstance(node, exp.Select):
                with refusals_at(key):
                    for column in key.find_all(exp.Column):
                        if (
                            scope.column(column).sql not in selected
                            and expressions.value(key.this).sql not in selected
                        ):
                            raise Refusal("after SELECT DISTINCT, only what is selected can be ordered by")
        require_grouped(scope)
        sql = f" ORDER BY {', '.join(sort_keys)}"
    for word in ("limit", "offset"):
        if clause := node.args.get(word):
            allow_only(clause, "expression")
            with refusals_at(clause):
                if not (isinstance(clause.expression, exp.Literal) and clause.expression.is_int):
                    raise Refusal(f"{word.upper()} takes a whole number")
            sql += f" {word.upper()} {clause.expression.to_py()}"
    return sql
