"""Write one expression for Spark or Trino. A node that is not named here is refused."""

from collections.abc import Callable, MutableMapping
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.aggregates import FRAMELESS
from sqlkit.sql.hiveql.clusters import aggregates, functions, operators, patterns, times  # noqa: F401
from sqlkit.sql.hiveql.clusters.analysis import Analysis, user_call
from sqlkit.sql.hiveql.clusters.functions import Use
from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.expressions import direction, name_and_arguments
from sqlkit.sql.hiveql.refusals import blamed
from sqlkit.sql.hiveql.scope import Scope
from sqlkit.sql.hiveql.values import BIGINT, BOOLEAN, DATE, INT, STRING, Value, in_hive
from sqlkit.sql.hiveql.windows import frame_of, measures_distance, parts_of
from sqlkit.sql.types import length_of

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_OF_INTEGERS = {
    exp.IntDiv: "whole_quotient",
    exp.BitwiseAnd: "bit_and",
    exp.BitwiseOr: "bit_or",
    exp.BitwiseXor: "bit_xor",
}
_COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_COMPARISONS[exp.NullSafeEQ] = "<=>"


class Expressions:
    """Those of one SELECT."""

    def __init__(
        self,
        analysis: Analysis,
        scope: Scope,
        known: MutableMapping[str, Value],
        subquery: Callable[[exp.Expr], str],
    ) -> None:
        self._analysis, self._target, self._scope, self._subquery = analysis, analysis.target, scope, subquery
        self.known = known
        """The columns, keys and outputs, by their SQL for DuckDB."""
        self.key_columns: dict[str, str] = {}
        """Likewise, what stands for a key of GROUPING SETS, where the engine does not take the key."""

    def value(self, node: exp.Expr) -> Value:
        with blamed(node):
            if not (hives := self._analysis.values.get(id(node))):
                raise self._unknown(node)
            value = self._target.constant(hives) or self._written(node, hives.type)
            if value.type != hives.type:
                raise self._unknown(node)
            return replace(hives, sql=self.key_columns.get(hives.sql, value.sql))

    def condition(self, node: exp.Expr) -> str:
        return self._target.read("boolean", self.value(node)).sql

    def key(self, node: exp.Expr) -> str:
        """To group or order by: a bare number would be taken for a column's place."""
        value = self.value(node)
        return f"CAST({value.sql} AS INT)" if value.sql.isdecimal() else value.sql

    def ordering(self, key: exp.Expr) -> str:
        if not isinstance(key, exp.Ordered):
            raise self._unknown(key)
        return f"{self.key(key.this)} {direction(key)}"

    def _unknown(self, node: exp.Expr) -> Exception:
        return self._target.unknown(f"`{' '.join(node.sql('hive').split())[:60]}`")

    def _written(self, node: exp.Expr, kind: pa.DataType) -> Value:
        target, operator = self._target, type(node)
        if id(node) in self._analysis.user_functions:
            name, call = user_call(node)
            assert call
            arguments = ", ".join(self.value(argument).sql for argument in call.expressions)
            return Value(f"{'.'.join(map(target.name, name.split('.')))}({arguments})", kind)
        if operator in _ARITHMETIC:
            return self._arithmetic(_ARITHMETIC[operator], node.this, node.expression, kind)
        if operator in _OF_INTEGERS:
            sides = (
                cast(target, target.read("bigint", self.value(side)), BIGINT)
                for side in (node.this, node.expression)
            )
            return cast(
                target, Value(target.helper(_OF_INTEGERS[operator], *(s.sql for s in sides)), BIGINT), kind
            )
        if operator in _COMPARISONS:
            return operators.comparison(
                target, _COMPARISONS[operator], self.value(node.this), self.value(node.expression)
            )
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Column():
                return self._column(node)
            case exp.Null():
                return target.null(kind)
            case exp.Boolean():
                return Value("TRUE" if node.this else "FALSE", BOOLEAN)
            case exp.Neg():
                return operators.negative(target, self.value(node.this), kind)
            case exp.BitwiseNot():
                wide = cast(target, self.value(node.this), BIGINT)
                return cast(target, Value(target.helper("bit_not", wide.sql), BIGINT), kind)
            case exp.And() | exp.Or():
                return Value(
                    f"({f' {node.key.upper()} '.join(map(self.condition, node.flatten(False)))})", BOOLEAN
                )
            case exp.Not():
                return Value(f"(NOT {self.condition(node.this)})", BOOLEAN)
            case exp.Is(expression=exp.Null()):
                return _negated(node, f"({self.value(node.this).sql} IS NULL)")
            case exp.Like():
                sides = (target.read("text", self.value(side)) for side in (node.this, node.expression))
                return _negated(node, patterns.like(target, *sides))
            case exp.RegexpLike():
                return self._call(Use(target, "rlike", kind), [node.this, node.expression])
            case exp.Between():
                return operators.between(
                    target, *(self.value(node.args[key]) for key in ("this", "low", "high"))
                )
            case exp.In():
                return self._in(node)
            case exp.Case():
                return self._case(node, kind)
            case exp.Cast():
                return self._cast(node, kind)
            case exp.DPipe():
                return self._call(Use(target, "concat", kind), [node.this, node.expression])
            case exp.Bracket(expressions=[index]):
                return functions.item(target, self.value(node.this), self.value(index))
            case exp.Dot(expression=exp.Identifier()):
                return functions.member(target, self.value(node.this), node.name)
            case exp.Extract():
                name = {"week": "weekofyear"}.get(node.name.lower(), node.name.lower())
                return self._call(Use(target, name, kind), [node.expression])
            case exp.Floor() if node.args.get("to"):
                return self._call(Use(target, f"floor_{node.text('to').lower()}", kind), [node.this])
            case exp.CurrentDate() | exp.CurrentTimestamp():
                return target.call(node.sql_name().lower(), [])
            case exp.Exists():
                return Value(f"(EXISTS ({self._subquery(node.this)}))", BOOLEAN)
            case exp.Subquery():
                return Value(f"({self._subquery(node)})", kind)
            case exp.Window():
                return self._window(node, kind)
        if called := name_and_arguments(node):
            return self._call(Use(target, called[0], kind), called[1])
        raise self._unknown(node)

    def _column(self, node: exp.Column) -> Value:
        if id(node) not in self._analysis.columns:
            # It is grouping__id.
            return self.grouping(self._scope.keys)
        start, fields = self._analysis.columns[id(node)]
        value = self.known[start]
        for name in fields:
            value = functions.member(self._target, value, name)
        return value

    def grouping(self, keys: list[str]) -> Value:
        if not self._scope.has_sets:
            return Value("CAST(0 AS INT)", INT)
        bits = (f"{self._grouping_bit(key)} * {2**n}" for n, key in enumerate(reversed(keys)))
        return Value(f"CAST({' + '.join(bits)} AS INT)", INT)

    def _grouping_bit(self, key: str) -> str:
        if not self._target.is_spark:
            return f"CAST(grouping({self.known[key].sql}) AS BIGINT)"
        # In a HAVING, Spark does not find the column of grouping().
        last_first = list(dict.fromkeys(self.known[each].sql for each in self._scope.keys))[::-1]
        return f"(shiftright(grouping_id(), {last_first.index(self.known[key].sql)}) % 2)"

    def having(self, node: exp.Expr) -> str:
        """Nor does Spark find a key of GROUPING SETS there, unless it is in an aggregate."""
        if not (self._target.is_spark and self._scope.has_sets):
            return self.condition(node)
        for key in self._scope.keys:
            self.key_columns[key] = f"if({self._grouping_bit(key)} = 0, first({self.known[key].sql}), NULL)"
        sql = self.condition(node)
        self.key_columns.clear()
        return sql

    def _arithmetic(self, operator: str, left: exp.Expr, right: exp.Expr, kind: pa.DataType) -> Value:
        if operator == "+" and isinstance(left, exp.Interval):
            left, right = right, left
        if isinstance(right, exp.Interval):
            return times.shifted(
                self._target, self.value(left), operator, self.value(right.this), right.text("unit")
            )
        return operators.arithmetic(self._target, operator, self.value(left), self.value(right), kind)

    def _in(self, node: exp.In) -> Value:
        if isinstance(node.this, exp.Tuple):
            return self._among_tuples(node.this, node.expressions)
        target, value = self._target, self.value(node.this)
        if not (query := node.args.get("query")):
            value, *members = operators.unified(target, [value, *map(self.value, node.expressions)])
            return Value(f"({value.sql} IN ({', '.join(member.sql for member in members)}))", BOOLEAN)
        rows, (output,) = self._subquery(query), self._analysis.outputs[id(query)]
        value, member = operators.comparable(target, value, Value("_member", output.value.type))
        if member.sql != "_member":
            rows = f"SELECT {member.sql} FROM ({rows}) AS _in (_member)"
        is_negated = node.find_ancestor(exp.Not, exp.Select) is not node.parent_select
        return Value(
            f"({target.helper('present', value.sql) if is_negated else value.sql} IN ({rows}))", BOOLEAN
        )

    def _among_tuples(self, own: exp.Expr, tuples: list[exp.Expr]) -> Value:
        """Hive compares structs, so a NULL equals a NULL."""
        tests = (
            " AND ".join(
                self._target.helper("same", self.value(a).sql, self.value(b).sql)
                for a, b in zip(own.expressions, each.expressions, strict=True)
            )
            for each in tuples
        )
        return Value(f"({' OR '.join(tests)})", BOOLEAN)

    def _case(self, node: exp.Case, kind: pa.DataType) -> Value:
        target, branches, default = self._target, node.args["ifs"], node.args.get("default")
        if node.this:
            first, *others = operators.unified(
                target, [self.value(each) for each in (node.this, *(b.this for b in branches))]
            )
            start, tests = f"CASE {first.sql}", [each.sql for each in others]
        else:
            start, tests = "CASE", [self.condition(branch.this) for branch in branches]
        results = [cast(target, self.value(branch.args["true"]), kind).sql for branch in branches]
        whens = " ".join(f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True))
        otherwise = f" ELSE {cast(target, self.value(default), kind).sql}" if default else ""
        return Value(f"{start} {whens}{otherwise} END", kind)

    def _cast(self, node: exp.Cast, kind: pa.DataType) -> Value:
        value = cast(self._target, self.value(node.this), kind)
        if length := length_of(node.to):
            value = Value(f"substr({value.sql}, 1, {length})", STRING)
        return (
            self._target.call("without_padding", [value])
            if length and node.to.is_type(exp.DType.CHAR)
            else value
        )

    def _call(self, use: Use, arguments: list[exp.Expr]) -> Value:
        if use.name == "grouping":
            keys = [self._analysis.values[id(argument)].sql for argument in arguments]
            return Value(f"CAST({self.grouping(keys).sql} AS {self._target.type(use.kind)})", use.kind)
        if use.name not in functions.FUNCTIONS and not self._target.has(use.name):
            raise self._target.unknown(f"{use.name}()")
        if arguments and isinstance(arguments[0], exp.Distinct):
            use, arguments = replace(use, distinct=True), [*arguments[0].expressions, *arguments[1:]]
            if use.over and use.name != "count":
                raise self._target.unknown(f"{use.name}(DISTINCT …) over a window")
        if use.name == "count" and [type(argument) for argument in arguments] == [exp.Star]:
            arguments = []
        return functions.apply(use, [self.value(argument) for argument in arguments])

    def _window(self, node: exp.Window, kind: pa.DataType) -> Value:
        name, arguments = name_and_arguments(node.this) or ("", [])
        parts = parts_of(node, self._scope.windows)
        keys = ", ".join(map(self.key, parts.get("partition_by", ())))
        order = parts["order"].expressions if "order" in parts else []
        frame = frame_of(parts["spec"]) if "spec" in parts and name not in FRAMELESS else ""
        ordering = ", ".join(map(self.ordering, order))
        if measures_distance(frame):
            ordering = f"{self._distance(self.value(order[0].this))} {direction(order[0])}"
        elif not order and (frame or name in FRAMELESS):
            # Hive then orders by the keys. The engines want an order.
            ordering = keys or "CAST(0 AS INT)"
        clauses = [keys and f"PARTITION BY {keys}", ordering and f"ORDER BY {ordering}", frame]
        return self._call(
            Use(self._target, name, kind, f" OVER ({' '.join(filter(None, clauses))})"), arguments
        )

    def _distance(self, key: Value) -> str:
        """What a RANGE measures by."""
        if key.type == DATE:
            return self._target.helper("days_from", "DATE '1970-01-01'", key.sql)
        if not pa.types.is_integer(key.type):
            raise self._target.unknown(f"a RANGE over {in_hive(key.type)}")
        return cast(self._target, key, BIGINT).sql


def _negated(node: exp.Expr, sql: str) -> Value:
    return Value(f"(NOT {sql})" if node.args.get("negate") else sql, BOOLEAN)
