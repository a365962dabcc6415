"""Generate a SELECT for Spark, Trino or Presto, clause by clause. A clause not handled here is refused."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.hiveql.aggregates import GENERATORS
from sqlkit.sql.hiveql.clusters.analysis import QueryAnalysis
from sqlkit.sql.hiveql.clusters.expressions import ExpressionGenerator
from sqlkit.sql.hiveql.clusters.functions import json_key, member
from sqlkit.sql.hiveql.clusters.operators import cast, comparison
from sqlkit.sql.hiveql.clusters.patterns import string_constant
from sqlkit.sql.hiveql.expressions import direction, name_and_arguments
from sqlkit.sql.hiveql.queries import ENDING_CLAUSES, JOINS, SELECT_CLAUSES
from sqlkit.sql.hiveql.refusals import refusals_at
from sqlkit.sql.hiveql.scope import QueryColumn, Scope
from sqlkit.sql.hiveql.values import INT, STRING, Value
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import FILE_COLUMN, full_name

_ORDERS = ("order", "sort", "cluster")
_JOINS = JOINS | {("LEFT", "SEMI"): "LEFT SEMI JOIN"}
_ORDER_DEPENDENT = {
    "collect_list",
    "collect_set",
    "first_value",
    "last_value",
    "row_number",
    "lag",
    "lead",
    "ntile",
}
_SPARK_HINTS = ("mapjoin", "broadcast")


class QueryGenerator:
    """The second pass: generates the engine's SQL for a query that `QueryAnalysis` has been through."""

    def __init__(self, analysis: QueryAnalysis, shown: exp.Expr | None) -> None:
        """`shown` is the query whose rows the user will see, if any. Only its chars are padded."""
        self._analysis, self._target, self._name = analysis, analysis.target, analysis.target.name
        self._shown = shown

    def generate(self, node: exp.Expr, outer: ChainMap[str, Value]) -> str:
        """Return the SQL of a query. `outer` holds the columns of the queries around it."""
        if isinstance(node, exp.Subquery):
            return self.generate(node.this, outer)
        if not is_user_query(node):
            return self._analysis.texts[id(node)]
        assert isinstance(node, exp.Query)
        with refusals_at(node):
            ctes = [
                f"{self._name(cte.alias)} AS ({self.generate(cte.this, ChainMap())})" for cte in node.ctes
            ]
            known, scope = outer.new_child(), self._analysis.scopes[id(node)]
            expressions = ExpressionGenerator(
                self._analysis, scope, known, lambda inner: self.generate(inner, known)
            )
            if isinstance(node, exp.Select):
                sql = self._select(node, scope, expressions)
            else:
                sql = self._set_operation(node, scope, expressions, outer)
            return f"WITH {', '.join(ctes)} " * bool(ctes) + sql + self._order_and_limit(node, expressions)

    def _allow_only(self, node: exp.Expr, *allowed: str) -> None:
        for key, part in node.args.items():
            if part and key not in allowed:
                raise self._target.refusal(f"{key.strip('_').upper()} in `{node.sql('hive')[:40]}`")

    def _select_by_position(self, values: Sequence[str], outputs: Sequence[QueryColumn], rows: str) -> str:
        """Select `values`, which refer to the columns of `rows` as c0, c1 and so on."""
        columns = ", ".join(
            f"{sql} AS {self._name(field.name)}" for sql, field in zip(values, outputs, strict=True)
        )
        return f"SELECT {columns} FROM ({rows}) AS _rows ({', '.join(f'c{n}' for n in range(len(outputs)))})"

    def _set_operation(
        self, node: exp.Expr, scope: Scope, expressions: ExpressionGenerator, outer: ChainMap[str, Value]
    ) -> str:
        self._allow_only(node, "with_", "this", "expression", "distinct", *ENDING_CLAUSES)
        outputs, parts, first = self._analysis.outputs, [node.expression], node.this
        # The analysis has flattened a long chain, so its inner nodes have no outputs.
        while id(first) not in outputs:
            parts, first = [first.expression, *parts], first.this
        sides = []
        for part in (first, *parts):
            sql, side_outputs = self.generate(part, outer), outputs[id(part)]
            if [field.value.type for field in side_outputs] != [field.value.type for field in scope.fields]:
                pairs = enumerate(zip(side_outputs, scope.fields, strict=True))
                values = [
                    cast(self._target, Value(f"c{n}", a.value.type), b.value.type).sql for n, (a, b) in pairs
                ]
                sql = self._select_by_position(values, side_outputs, sql)
            sides.append(f"({sql})")
        sql = f" {node.key.upper()}{'' if node.args.get('distinct') else ' ALL'} ".join(sides)
        self._add_fields(scope.fields, expressions)
        needs_padding = node is self._shown and any(field.value.char_length for field in scope.fields)
        columns = self._select_list(node, scope.fields, expressions) if needs_padding else "*"
        return f"SELECT {columns} FROM ({sql}) AS {self._name(scope.fields[0].table)}"

    def _select(self, node: exp.Select, scope: Scope, expressions: ExpressionGenerator) -> str:
        self._allow_only(node, *SELECT_CLAUSES)
        source, conditions = self._from(node, scope, expressions)
        outputs, first = self._analysis.outputs[id(node)], node.expressions[0]
        generator = first.this if isinstance(first, exp.Alias | exp.Aliases) else first
        if where := node.args.get("where"):
            conditions.append(expressions.condition(where.this))
        if isinstance(generator, exp.Anonymous) and generator.name.lower() in GENERATORS:
            source += self._lateral(generator, "_generated", outputs, False, expressions)
        else:
            self._add_keys(node, expressions)
            source += self._join_key_columns(scope, expressions)
            for output in node.expressions:
                if analyzed := self._analysis.values.get(id(output.unalias())):
                    value = expressions.value(output.unalias())
                    expressions.known.setdefault(analyzed.sql, value)
        columns = self._select_list(node, outputs, expressions)
        clauses = [
            f"SELECT{self._hint(node)}{' DISTINCT' * bool(node.args.get('distinct'))} {columns} {source}",
            f"WHERE {' AND '.join(conditions)}" if conditions else "",
            self._group_by(node, scope, expressions),
        ]
        return " ".join(filter(None, clauses))

    def _select_list(
        self, node: exp.Expr, outputs: Sequence[QueryColumn], expressions: ExpressionGenerator
    ) -> str:
        columns = []
        for field in outputs:
            value = expressions.known[field.value.sql]
            # A char is shown with its padding. Adding that in an outer query would lose the order.
            if field.value.char_length and node is self._shown:
                value = replace(value, sql=f"rpad({value.sql}, {field.value.char_length}, ' ')")
            columns.append(f"{self._output(value)} AS {self._name(field.name)}")
        return ", ".join(columns)

    def _output(self, value: Value) -> str:
        # Trino gives a constant a length, and stores no text of length 0.
        sized = value.type == STRING and not value.is_column and not self._target.is_spark
        return f"CAST({value.sql} AS VARCHAR)" if sized else value.sql

    def _hint(self, node: exp.Select) -> str:
        hints = node.args["hint"].expressions if node.args.get("hint") and self._target.is_spark else []
        broadcasts = [
            hint for hint in hints if isinstance(hint, exp.Expr) and hint.name.lower() in _SPARK_HINTS
        ]
        tables = [
            self._name(table.name)
            for hint in broadcasts
            for table in hint.expressions
            if table.name.isidentifier()
        ]
        return f" /*+ BROADCAST({', '.join(tables)}) */" if tables else ""

    def _add_fields(self, fields: Sequence[QueryColumn], expressions: ExpressionGenerator) -> None:
        for field in fields:
            value = replace(field.value, sql=f"{self._name(field.table)}.{self._name(field.name)}")
            if value.char_length:
                value = replace(value, sql=self._target.call("without_padding", [value]).sql)
            expressions.known[field.value.sql] = value

    def _from(
        self, node: exp.Select, scope: Scope, expressions: ExpressionGenerator
    ) -> tuple[str, list[str]]:
        """Return the FROM clause, and the conditions that it adds to the WHERE."""
        if not (first := node.args.get("from_")):
            return "FROM (SELECT 1 AS _one) AS _nothing", []
        sql, conditions = f"FROM {self._relation(first.this, expressions)}", list[str]()
        for join in node.args.get("joins") or []:
            with refusals_at(join):
                self._allow_only(join, "this", "on", "using", "side", "kind")
                keyword = _JOINS.get((join.text("side").upper(), join.text("kind").upper()))
                if not keyword or (conditions and keyword in ("RIGHT JOIN", "FULL JOIN")):
                    raise self._target.refusal("this JOIN")
                relation = self._relation(join.this, expressions)
                on = (
                    expressions.condition(join.args["on"])
                    if id(join.args.get("on")) in self._analysis.values
                    else "TRUE"
                )
                if names := join.args.get("using"):
                    on = " AND ".join(
                        self._using_condition(key.name.lower(), join, scope, expressions) for key in names
                    )
                if keyword == "LEFT SEMI JOIN" and not self._target.is_spark:
                    conditions.append(f"EXISTS (SELECT 1 FROM {relation} WHERE {on})")
                else:
                    sql += (
                        f" CROSS JOIN {relation}"
                        if (keyword, on) == ("JOIN", "TRUE")
                        else f" {keyword} {relation} ON {on}"
                    )
        for part in (*first.this.args.get("laterals", ()), *(node.args.get("laterals") or ())):
            if node.args.get("joins"):
                raise self._target.refusal("a LATERAL VIEW beside a JOIN")
            fields = [each for each in scope.fields if each.table == part.alias]
            sql += self._lateral(part.this, part.alias, fields, bool(part.args.get("outer")), expressions)
        return sql, conditions

    def _using_condition(
        self, name: str, join: exp.Expr, scope: Scope, expressions: ExpressionGenerator
    ) -> str:
        """Compare one key of USING. Several such columns on the left are known to be equal."""
        sides = (scope.fields, self._analysis.relations[id(join.this)])
        left, right = (next(f.value.sql for f in fields if f.name.lower() == name) for fields in sides)
        return comparison(self._target, "=", expressions.known[left], expressions.known[right]).sql

    def _relation(self, node: exp.Expr, expressions: ExpressionGenerator) -> str:
        catalog, alias, fields = (
            self._analysis.catalog,
            node.alias_or_name,
            self._analysis.relations[id(node)],
        )
        self._add_fields(fields, expressions)
        if isinstance(node, exp.Subquery) and not node.alias:
            raise self._target.refusal("a JOIN in brackets")
        if isinstance(node, exp.Subquery):
            sql = f"({self.generate(node, ChainMap())})"
        elif not isinstance(node, exp.Table):
            raise self._target.refusal(f"`{node.sql('hive')[:40]}` after FROM")
        elif node.args.get("joins"):
            raise self._target.refusal("a JOIN in brackets")
        elif node.db:
            sql = catalog.render(build.table(name := full_name(node)))
            for each in fields:
                if each.name.lower() == FILE_COLUMN:
                    expressions.known[each.value.sql] = Value(catalog.file_name(name, alias), STRING)
        else:
            sql = self._name(node.name)
        return f"{sql} AS {self._name(alias)}"

    def _lateral(
        self,
        node: exp.Expr,
        alias: str,
        fields: Sequence[QueryColumn],
        outer: bool,
        expressions: ExpressionGenerator,
    ) -> str:
        target = self._target
        with refusals_at(node):
            name, nodes = name_and_arguments(node) or ("", [])
            (first, *others), sql = map(expressions.value, nodes), ""
            columns = [
                Value(f"{self._name(alias)}.{self._name(f'_{n}')}", f.value.type, is_column=True)
                for n, f in enumerate(fields)
            ]
            if name == "json_tuple":
                document = target.helper("json", target.coerce("string", first).sql)
                keys = (
                    json_key(target, string_constant(target, key, "a key of json_tuple()")) for key in others
                )
                columns = [
                    Value(target.helper("json_text", target.helper("json_member", document, *key)), STRING)
                    for key in keys
                ]
            elif name == "explode":
                sql = self._unnest(first, alias, outer, len(fields))
            elif name == "posexplode" and pa.types.is_list(first.type):
                sql = self._unnest(first, alias, outer, 2, numbered=True)
                if not target.is_spark:
                    columns[0] = Value(f"CAST({columns[0].sql} - 1 AS INT)", INT)
            elif name == "inline":
                sql, row = (
                    self._unnest(first, alias, outer, 1),
                    replace(columns[0], type=first.type.value_type),
                )
                columns = [member(target, row, part) for part in row.type.names]
            elif name == "stack" and isinstance(first.literal, int):
                places = Value(target.array(list(map(str, range(first.literal)))), pa.list_(INT))
                sql, place = self._unnest(places, alias, outer, 1), columns[0].sql
                for n, kind in enumerate(field.type for field in list(columns)):
                    cells = enumerate(others[n :: len(fields)])
                    whens = " ".join(f"WHEN {row} THEN {cast(target, cell, kind).sql}" for row, cell in cells)
                    columns[n] = Value(f"CASE {place} {whens} END", kind)
            else:
                raise target.refusal(f"{name}() here")
            expressions.known.update(
                {field.value.sql: value for field, value in zip(fields, columns, strict=True)}
            )
            return sql

    def _unnest(self, items: Value, alias: str, outer: bool, width: int, numbered: bool = False) -> str:
        """Return a join that adds the columns _0 and _1.

        If `numbered`, _0 is the position, which starts at 0 on Spark and at 1 on Trino.
        """
        alias, names = self._name(alias), [self._name(f"_{n}") for n in range(width)]
        if self._target.is_spark:
            function = f"{'pos' * numbered}explode({items.sql})"
            return f" LATERAL VIEW{' OUTER' * outer} {function} {alias} AS {', '.join(names)}"
        sql = items.sql
        if pa.types.is_list(items.type) and pa.types.is_struct(items.type.value_type):
            # UNNEST would spread a struct over several columns.
            sql = f"transform({sql}, _item -> ROW(_item))"
        columns = ", ".join(reversed(names) if numbered else names)
        rows = f"UNNEST({sql}){' WITH ORDINALITY' * numbered} AS {alias} ({columns})"
        return f" LEFT JOIN {rows} ON TRUE" if outer else f" CROSS JOIN {rows}"

    def _add_keys(self, node: exp.Select, expressions: ExpressionGenerator) -> None:
        values, keys = self._analysis.values, self._analysis.scopes[id(node)].keys
        for key in node.args["group"].dfs(prune=lambda each: id(each) in values) if keys else ():
            if analyzed := values.get(id(key)):
                value = expressions.value(key)
                expressions.known.setdefault(analyzed.sql, value)
                # The analysis wraps a constant key. The bare constant then stays in a total row, as on Hive.
                wrapped = f"coalesce({value.sql}, NULL)"
                expressions.known[f"coalesce({analyzed.sql})"] = replace(value, sql=wrapped)

    def _join_key_columns(self, scope: Scope, expressions: ExpressionGenerator) -> str:
        """Join each computed key of GROUPING SETS on as a column, because Trino allows only columns there."""
        target, sql = self._target, ""
        for n, key in enumerate(scope.keys if scope.has_sets and not target.is_spark else ()):
            if not target.is_name((value := expressions.known[key]).sql):
                items = Value(target.array([self._output(value)]), pa.list_(value.type))
                sql += self._unnest(items, f"_key{n}", False, 1)
                column = expressions.key_columns[key] = f"{self._name(f'_key{n}')}.{self._name('_0')}"
                expressions.known[key] = replace(value, sql=column)
        return sql

    def _group_by(self, node: exp.Select, scope: Scope, expressions: ExpressionGenerator) -> str:
        def join_keys(keys: Sequence[str]) -> str:
            return ", ".join(dict.fromkeys(expressions.known[key].sql for key in keys))

        sql = f"GROUP BY {join_keys(scope.keys)}" if scope.keys else ""
        conditions = [expressions.having(node.args["having"].this)] if node.args.get("having") else []
        if scope.has_sets:
            sets = ", ".join(f"({join_keys(keys)})" for keys in scope.sets)
            sql = f"{sql if self._target.is_spark else 'GROUP BY'} GROUPING SETS ({sets})"
            # Hive returns no total row for an empty input.
            conditions.append("count(*) > 0")
        if scope.has_extra_set:
            conditions.append(f"{expressions.grouping(scope.keys).sql} > 0")
        return sql + (f" HAVING {' AND '.join(conditions)}" if conditions else "")

    def _order_and_limit(self, node: exp.Query, expressions: ExpressionGenerator) -> str:
        target, sql = self._target, ""
        limit, offset = (
            node.args[key].expression.to_py() if node.args.get(key) else None for key in ("limit", "offset")
        )
        order = next(filter(None, map(node.args.get, _ORDERS)), None)
        distribute = node.args.get("distribute") or node.args.get("cluster")
        is_partial = target.is_spark and not node.args.get("order") and limit is None
        if order and not target.is_spark and node.parent_select and limit is None:
            self._refuse_order_dependence(node)
        if distribute and is_partial:
            keys = (key.this if isinstance(key, exp.Ordered) else key for key in distribute.expressions)
            sql += f" DISTRIBUTE BY {', '.join(self._distribute_key(node, key, expressions) for key in keys)}"
        if order:
            keys = (self._ordering(node, key, expressions) for key in order.expressions)
            sql += f" {'SORT' if is_partial else 'ORDER'} BY {', '.join(keys)}"
        limits = [f" LIMIT {limit}" * (limit is not None), f" OFFSET {offset}" * bool(offset)]
        return sql + "".join(limits if target.is_spark else reversed(limits))

    def _distribute_key(self, node: exp.Query, key: exp.Expr, expressions: ExpressionGenerator) -> str:
        """Return a key of DISTRIBUTE BY. Spark applies it after the SELECT, so it uses the output's name."""
        analyzed, outputs = self._analysis.values.get(id(key)), self._analysis.outputs[id(node)]
        names = (self._name(each.name) for each in outputs if analyzed and each.value.sql == analyzed.sql)
        return next(names, None) or expressions.key(key)

    def _ordering(self, node: exp.Query, key: exp.Expr, expressions: ExpressionGenerator) -> str:
        assert isinstance(key, exp.Ordered)
        if key.this.is_int:
            return f"{key.this.to_py()} {direction(key)}"
        analyzed, outputs = self._analysis.values[id(key.this)], self._analysis.outputs[id(node)]
        places = (
            f"{n} {direction(key)}" for n, each in enumerate(outputs, 1) if each.value.sql == analyzed.sql
        )
        return next(places, None) or expressions.ordering(key)

    def _refuse_order_dependence(self, ordered: exp.Query) -> None:
        """Refuse functions that depend on the order of a subquery, which Trino drops."""
        for node in ordered.root().find_all(exp.Anonymous, exp.Window):
            if node.parent_select is ordered:
                continue
            in_window = isinstance(node.parent, exp.Window)
            name = (name_and_arguments(node.this if isinstance(node, exp.Window) else node) or ("",))[0]
            unordered = (
                not (node.args.get("order") or node.alias) if isinstance(node, exp.Window) else not in_window
            )
            if unordered and name in _ORDER_DEPENDENT:
                with refusals_at(node):
                    raise self._target.refusal(f"{name}() of rows that a subquery has sorted")
