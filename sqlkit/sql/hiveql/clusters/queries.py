"""Write a SELECT for Spark or Trino, clause by clause. A clause that is not named here is refused."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.hiveql.aggregates import GENERATORS
from sqlkit.sql.hiveql.clusters.analysis import Analysis
from sqlkit.sql.hiveql.clusters.expressions import Expressions
from sqlkit.sql.hiveql.clusters.functions import json_key, member
from sqlkit.sql.hiveql.clusters.operators import cast, comparison
from sqlkit.sql.hiveql.clusters.patterns import constant
from sqlkit.sql.hiveql.clusters.target import Target
from sqlkit.sql.hiveql.expressions import direction, name_and_arguments
from sqlkit.sql.hiveql.refusals import blamed
from sqlkit.sql.hiveql.scope import Field, Scope
from sqlkit.sql.hiveql.values import INT, STRING, Value
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.tables import FILE_COLUMN, full_name

_ORDERS = ("order", "sort", "cluster")
_ENDINGS = (*_ORDERS, "distribute", "limit", "offset")
_CLAUSES = (
    "expressions",
    "distinct",
    "from_",
    "joins",
    "laterals",
    "where",
    "group",
    "having",
    "windows",
    "hint",
)
_JOINS = {
    **dict.fromkeys((("", ""), ("", "INNER"), ("", "CROSS")), "JOIN"),
    ("LEFT", "SEMI"): "LEFT SEMI JOIN",
    **{(side, kind): f"{side} JOIN" for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")},
}
_NEED_ORDER = {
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


class Queries:
    def __init__(self, analysis: Analysis, target: Target) -> None:
        self._analysis, self._target, self._name = analysis, target, target.name
        self._shown: exp.Expr | None = None

    def whole(self, node: exp.Expr, is_shown: bool) -> str:
        self._shown = node if is_shown else None
        return self._query(node, ChainMap())

    def _query(self, node: exp.Expr, outer: ChainMap[str, Value]) -> str:
        if isinstance(node, exp.Subquery):
            return self._query(node.this, outer)
        if not is_user_query(node):
            return self._analysis.texts[id(node)]
        assert isinstance(node, exp.Query)
        with blamed(node):
            steps = [
                f"{self._name(step.alias)} AS ({self._query(step.this, ChainMap())})" for step in node.ctes
            ]
            known, scope = outer.new_child(), self._analysis.scopes[id(node)]
            expressions = Expressions(self._analysis, scope, known, lambda inner: self._query(inner, known))
            if isinstance(node, exp.Select):
                sql = self._select(node, scope, expressions)
            else:
                sql = self._combined(node, scope, expressions, outer)
            return f"WITH {', '.join(steps)} " * bool(steps) + sql + self._ending(node, expressions)

    def _only(self, node: exp.Expr, *known: str) -> None:
        for key, part in node.args.items():
            if part and key not in known:
                raise self._target.unknown(f"{key.strip('_').upper()} in `{node.sql('hive')[:40]}`")

    def _by_place(self, values: Sequence[str], outputs: Sequence[Field], rows: str) -> str:
        """`values` know the columns of `rows` as c0, c1 and so on."""
        listed = ", ".join(
            f"{sql} AS {self._name(each.name)}" for sql, each in zip(values, outputs, strict=True)
        )
        return f"SELECT {listed} FROM ({rows}) AS _rows ({', '.join(f'c{n}' for n in range(len(outputs)))})"

    def _combined(
        self, node: exp.Expr, scope: Scope, expressions: Expressions, outer: ChainMap[str, Value]
    ) -> str:
        self._only(node, "with_", "this", "expression", "distinct", *_ENDINGS)
        outputs, parts, first = self._analysis.outputs, [node.expression], node.this
        # The analysis has read a long chain as a list.
        while id(first) not in outputs:
            parts, first = [first.expression, *parts], first.this
        sides = []
        for part in (first, *parts):
            sql, own = self._query(part, outer), outputs[id(part)]
            if [each.value.type for each in own] != [each.value.type for each in scope.fields]:
                pairs = enumerate(zip(own, scope.fields, strict=True))
                values = [
                    cast(self._target, Value(f"c{n}", a.value.type), b.value.type).sql for n, (a, b) in pairs
                ]
                sql = self._by_place(values, own, sql)
            sides.append(f"({sql})")
        sql = f" {node.key.upper()}{'' if node.args.get('distinct') else ' ALL'} ".join(sides)
        self._add(scope.fields, expressions)
        padded = node is self._shown and any(each.value.padded for each in scope.fields)
        listed = self._listed(node, scope.fields, expressions) if padded else "*"
        return f"SELECT {listed} FROM ({sql}) AS {self._name(scope.fields[0].table)}"

    def _select(self, node: exp.Select, scope: Scope, expressions: Expressions) -> str:
        self._only(node, "with_", *_CLAUSES, *_ENDINGS)
        source, conditions = self._from(node, scope, expressions)
        outputs, first = self._analysis.outputs[id(node)], node.expressions[0]
        generator = first.this if isinstance(first, exp.Alias | exp.Aliases) else first
        if where := node.args.get("where"):
            conditions.append(expressions.condition(where.this))
        if isinstance(generator, exp.Anonymous) and generator.name.lower() in GENERATORS:
            source += self._lateral(generator, "_generated", outputs, False, expressions)
        else:
            self._add_keys(node, expressions)
            source += self._key_columns(scope, expressions)
            for each in node.expressions:
                if hives := self._analysis.values.get(id(each.unalias())):
                    value = expressions.value(each.unalias())
                    expressions.known.setdefault(hives.sql, value)
        listed = self._listed(node, outputs, expressions)
        clauses = [
            f"SELECT{self._hint(node)}{' DISTINCT' * bool(node.args.get('distinct'))} {listed} {source}",
            f"WHERE {' AND '.join(conditions)}" if conditions else "",
            self._group_by(node, scope, expressions),
        ]
        return " ".join(filter(None, clauses))

    def _listed(self, node: exp.Expr, outputs: Sequence[Field], expressions: Expressions) -> str:
        listed = []
        for each in outputs:
            value = expressions.known[each.value.sql]
            # A char is shown with its padding. A query around this one to add it would lose the order.
            if each.value.padded and node is self._shown:
                value = replace(value, sql=f"rpad({value.sql}, {each.value.padded}, ' ')")
            listed.append(f"{self._output(value)} AS {self._name(each.name)}")
        return ", ".join(listed)

    def _output(self, value: Value) -> str:
        # Trino gives a constant a length, and stores no text of length 0.
        sized = value.type == STRING and not value.is_column and not self._target.is_spark
        return f"CAST({value.sql} AS VARCHAR)" if sized else value.sql

    def _hint(self, node: exp.Select) -> str:
        hints = node.args["hint"].expressions if node.args.get("hint") and self._target.is_spark else []
        named = [hint for hint in hints if isinstance(hint, exp.Expr) and hint.name.lower() in _SPARK_HINTS]
        tables = [
            self._name(table.name)
            for hint in named
            for table in hint.expressions
            if table.name.isidentifier()
        ]
        return f" /*+ BROADCAST({', '.join(tables)}) */" if tables else ""

    def _add(self, fields: Sequence[Field], expressions: Expressions) -> None:
        for each in fields:
            value = replace(each.value, sql=f"{self._name(each.table)}.{self._name(each.name)}")
            if value.padded:
                value = replace(value, sql=self._target.call("without_padding", [value]).sql)
            expressions.known[each.value.sql] = value

    def _from(self, node: exp.Select, scope: Scope, expressions: Expressions) -> tuple[str, list[str]]:
        """The clause, and conditions for the WHERE."""
        if not (first := node.args.get("from_")):
            return "FROM (SELECT 1 AS _one) AS _nothing", []
        sql, conditions = f"FROM {self._relation(first.this, expressions)}", list[str]()
        for join in node.args.get("joins") or []:
            with blamed(join):
                self._only(join, "this", "on", "using", "side", "kind")
                words = _JOINS.get((join.text("side").upper(), join.text("kind").upper()))
                if not words or (conditions and words in ("RIGHT JOIN", "FULL JOIN")):
                    raise self._target.unknown("this JOIN")
                relation = self._relation(join.this, expressions)
                on = (
                    expressions.condition(join.args["on"])
                    if id(join.args.get("on")) in self._analysis.values
                    else "TRUE"
                )
                if names := join.args.get("using"):
                    on = " AND ".join(
                        self._equal(key.name.lower(), join, scope, expressions) for key in names
                    )
                if words == "LEFT SEMI JOIN" and not self._target.is_spark:
                    conditions.append(f"EXISTS (SELECT 1 FROM {relation} WHERE {on})")
                else:
                    sql += (
                        f" CROSS JOIN {relation}"
                        if (words, on) == ("JOIN", "TRUE")
                        else f" {words} {relation} ON {on}"
                    )
        for part in (*first.this.args.get("laterals", ()), *(node.args.get("laterals") or ())):
            if node.args.get("joins"):
                raise self._target.unknown("a LATERAL VIEW beside a JOIN")
            fields = [each for each in scope.fields if each.table == part.alias]
            sql += self._lateral(part.this, part.alias, fields, bool(part.args.get("outer")), expressions)
        return sql, conditions

    def _equal(self, name: str, join: exp.Expr, scope: Scope, expressions: Expressions) -> str:
        """A key of USING. Of several such columns on the left, the analysis has allowed only equal ones."""
        sides = (scope.fields, self._analysis.relations[id(join.this)])
        left, right = (next(f.value.sql for f in fields if f.name.lower() == name) for fields in sides)
        return comparison(self._target, "=", expressions.known[left], expressions.known[right]).sql

    def _relation(self, node: exp.Expr, expressions: Expressions) -> str:
        catalog, alias, fields = (
            self._analysis.catalog,
            node.alias_or_name,
            self._analysis.relations[id(node)],
        )
        self._add(fields, expressions)
        if isinstance(node, exp.Subquery) and not node.alias:
            raise self._target.unknown("a JOIN in brackets")
        if isinstance(node, exp.Subquery):
            sql = f"({self._query(node, ChainMap())})"
        elif not isinstance(node, exp.Table):
            raise self._target.unknown(f"`{node.sql('hive')[:40]}` after FROM")
        elif node.args.get("joins"):
            raise self._target.unknown("a JOIN in brackets")
        elif node.db:
            sql = catalog.render(build.table(name := full_name(node)))
            for each in fields:
                if each.name.lower() == FILE_COLUMN:
                    expressions.known[each.value.sql] = Value(catalog.file_name(name, alias), STRING)
        else:
            sql = self._name(node.name)
        return f"{sql} AS {self._name(alias)}"

    def _lateral(
        self, node: exp.Expr, alias: str, fields: Sequence[Field], outer: bool, expressions: Expressions
    ) -> str:
        target = self._target
        with blamed(node):
            name, nodes = name_and_arguments(node) or ("", [])
            (first, *more), sql = map(expressions.value, nodes), ""
            own = [
                Value(f"{self._name(alias)}.{self._name(f'_{n}')}", f.value.type, is_column=True)
                for n, f in enumerate(fields)
            ]
            if name == "json_tuple":
                document = target.helper("json", target.read("string", first).sql)
                keys = (json_key(target, constant(target, key, "a key of json_tuple()")) for key in more)
                own = [
                    Value(target.helper("json_text", target.helper("json_member", document, *key)), STRING)
                    for key in keys
                ]
            elif name == "explode":
                sql = self._unnest(first, alias, outer, len(fields))
            elif name == "posexplode" and pa.types.is_list(first.type):
                sql = self._unnest(first, alias, outer, 2, numbered=True)
                if not target.is_spark:
                    own[0] = Value(f"CAST({own[0].sql} - 1 AS INT)", INT)
            elif name == "inline":
                sql, row = self._unnest(first, alias, outer, 1), replace(own[0], type=first.type.value_type)
                own = [member(target, row, part) for part in row.type.names]
            elif name == "stack" and isinstance(first.literal, int):
                places = Value(target.array(list(map(str, range(first.literal)))), pa.list_(INT))
                sql, place = self._unnest(places, alias, outer, 1), own[0].sql
                for n, kind in enumerate(each.type for each in list(own)):
                    cells = enumerate(more[n :: len(fields)])
                    whens = " ".join(f"WHEN {row} THEN {cast(target, cell, kind).sql}" for row, cell in cells)
                    own[n] = Value(f"CASE {place} {whens} END", kind)
            else:
                raise target.unknown(f"{name}() here")
            expressions.known.update({each.value.sql: value for each, value in zip(fields, own, strict=True)})
            return sql

    def _unnest(self, items: Value, alias: str, outer: bool, width: int, numbered: bool = False) -> str:
        """Gives the columns _0 and _1. If `numbered`, _0 is the place: from 0 on Spark, and 1 on Trino."""
        alias, names = self._name(alias), [self._name(f"_{n}") for n in range(width)]
        if self._target.is_spark:
            function = f"{'pos' * numbered}explode({items.sql})"
            return f" LATERAL VIEW{' OUTER' * outer} {function} {alias} AS {', '.join(names)}"
        sql = items.sql
        if pa.types.is_list(items.type) and pa.types.is_struct(items.type.value_type):
            # UNNEST would spread a struct over several columns.
            sql = f"transform({sql}, _item -> ROW(_item))"
        listed = ", ".join(reversed(names) if numbered else names)
        rows = f"UNNEST({sql}){' WITH ORDINALITY' * numbered} AS {alias} ({listed})"
        return f" LEFT JOIN {rows} ON TRUE" if outer else f" CROSS JOIN {rows}"

    def _add_keys(self, node: exp.Select, expressions: Expressions) -> None:
        values, keys = self._analysis.values, self._analysis.scopes[id(node)].keys
        for key in node.args["group"].dfs(prune=lambda each: id(each) in values) if keys else ():
            if hives := values.get(id(key)):
                value = expressions.value(key)
                expressions.known.setdefault(hives.sql, value)
                # The translator wraps a constant. So it stays in a total's row, as on Hive.
                wrapped = f"coalesce({value.sql}, NULL)"
                expressions.known[f"coalesce({hives.sql})"] = replace(value, sql=wrapped)

    def _key_columns(self, scope: Scope, expressions: Expressions) -> str:
        """Trino takes only columns as keys of GROUPING SETS, so this joins each other key on as one."""
        target, sql = self._target, ""
        for n, key in enumerate(scope.keys if scope.has_sets and not target.is_spark else ()):
            if not target.is_name((value := expressions.known[key]).sql):
                items = Value(target.array([self._output(value)]), pa.list_(value.type))
                sql += self._unnest(items, f"_key{n}", False, 1)
                column = expressions.key_columns[key] = f"{self._name(f'_key{n}')}.{self._name('_0')}"
                expressions.known[key] = replace(value, sql=column)
        return sql

    def _group_by(self, node: exp.Select, scope: Scope, expressions: Expressions) -> str:
        def listed(keys: Sequence[str]) -> str:
            return ", ".join(dict.fromkeys(expressions.known[key].sql for key in keys))

        sql = f"GROUP BY {listed(scope.keys)}" if scope.keys else ""
        conditions = [expressions.having(node.args["having"].this)] if node.args.get("having") else []
        if scope.has_sets:
            sets = ", ".join(f"({listed(keys)})" for keys in scope.sets)
            sql = f"{sql if self._target.is_spark else 'GROUP BY'} GROUPING SETS ({sets})"
            # Of no rows at all, Hive makes no total.
            conditions.append("count(*) > 0")
        if scope.has_extra_set:
            conditions.append(f"{expressions.grouping(scope.keys).sql} > 0")
        return sql + (f" HAVING {' AND '.join(conditions)}" if conditions else "")

    def _ending(self, node: exp.Query, expressions: Expressions) -> str:
        target, sql = self._target, ""
        limit, offset = (
            node.args[key].expression.to_py() if node.args.get(key) else None for key in ("limit", "offset")
        )
        order = next(filter(None, map(node.args.get, _ORDERS)), None)
        spread = node.args.get("distribute") or node.args.get("cluster")
        is_partial = target.is_spark and not node.args.get("order") and limit is None
        if order and not target.is_spark and node.parent_select and limit is None:
            self._refuse_collecting(node)
        if spread and is_partial:
            keys = (key.this if isinstance(key, exp.Ordered) else key for key in spread.expressions)
            sql += f" DISTRIBUTE BY {', '.join(self._late_key(node, key, expressions) for key in keys)}"
        if order:
            keys = (self._ordering(node, key, expressions) for key in order.expressions)
            sql += f" {'SORT' if is_partial else 'ORDER'} BY {', '.join(keys)}"
        words = [f" LIMIT {limit}" * (limit is not None), f" OFFSET {offset}" * bool(offset)]
        return sql + "".join(words if target.is_spark else reversed(words))

    def _late_key(self, node: exp.Query, key: exp.Expr, expressions: Expressions) -> str:
        """Spark spreads the rows of the SELECT, by the names of its outputs."""
        hives, outputs = self._analysis.values.get(id(key)), self._analysis.outputs[id(node)]
        names = (self._name(each.name) for each in outputs if hives and each.value.sql == hives.sql)
        return next(names, None) or expressions.key(key)

    def _ordering(self, node: exp.Query, key: exp.Expr, expressions: Expressions) -> str:
        assert isinstance(key, exp.Ordered)
        if key.this.is_int:
            return f"{key.this.to_py()} {direction(key)}"
        hives, outputs = self._analysis.values[id(key.this)], self._analysis.outputs[id(node)]
        places = (f"{n} {direction(key)}" for n, each in enumerate(outputs, 1) if each.value.sql == hives.sql)
        return next(places, None) or expressions.ordering(key)

    def _refuse_collecting(self, ordered: exp.Query) -> None:
        """Trino drops the order of a subquery, on which some of Hive's answers depend."""
        for node in ordered.root().find_all(exp.Anonymous, exp.Window):
            if node.parent_select is ordered:
                continue
            in_window = isinstance(node.parent, exp.Window)
            name = (name_and_arguments(node.this if isinstance(node, exp.Window) else node) or ("",))[0]
            unordered = (
                not (node.args.get("order") or node.alias) if isinstance(node, exp.Window) else not in_window
            )
            if unordered and name in _NEED_ORDER:
                with blamed(node):
                    raise self._target.unknown(f"{name}() of rows that a subquery has sorted")
