"""Generate one expression for Spark, Trino or Presto. A node that is not handled here is refused."""

from collections.abc import Callable, MutableMapping
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.aggregates import FRAMELESS
from sqlkit.sql.hiveql.clusters import aggregates, functions, operators, patterns, times  # noqa: F401
from sqlkit.sql.hiveql.clusters.analysis import QueryAnalysis, user_call
from sqlkit.sql.hiveql.clusters.functions import FunctionCall
from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.expressions import (
    ARITHMETIC,
    COMPARISONS,
    apply_negation,
    direction,
    name_and_arguments,
)
from sqlkit.sql.hiveql.refusals import refusals_at
from sqlkit.sql.hiveql.scope import Scope
from sqlkit.sql.hiveql.values import BIGINT, BOOLEAN, DATE, INT, STRING, Value, hive_name
from sqlkit.sql.hiveql.windows import frame_sql, measures_distance, window_clauses
from sqlkit.sql.types import length_of

_INTEGER_HELPERS = {
    exp.IntDiv: "whole_quotient",
    exp.BitwiseAnd: "bit_and",
    exp.BitwiseOr: "bit_or",
    exp.BitwiseXor: "bit_xor",
}
_COMPARISONS = COMPARISONS | {exp.NullSafeEQ: "<=>"}


class ExpressionGenerator:
    """Generates the expressions of one SELECT, with the types that `QueryAnalysis` found."""

    def __init__(
        self,
        analysis: QueryAnalysis,
        scope: Scope,
        known: MutableMapping[str, Value],
        subquery: Callable[[exp.Expr], str],
    ) -> None:
        self._analysis, self._target, self._scope, self._subquery = analysis, analysis.target, scope, subquery
        self.known = known
        """The engine's SQL for each column, key and output, keyed by its SQL for DuckDB."""
        self.key_columns: dict[str, str] = {}
        """On Trino: the joined column that replaces each computed key of GROUPING SETS, keyed likewise."""
        self._having_keys: dict[str, str] = {}
        """On Spark, during `having`: the aggregate that replaces each key of GROUPING SETS."""

    def value(self, node: exp.Expr) -> Value:
        with refusals_at(node):
            if not (analyzed := self._analysis.values.get(id(node))):
                raise self._refusal(node)
            value = self._target.constant(analyzed) or self._generate(node, analyzed.type)
            if value.type != analyzed.type:
                raise self._refusal(node)
            sql = self._having_keys.get(analyzed.sql) or self.key_columns.get(analyzed.sql, value.sql)
            return replace(analyzed, sql=sql)

    def condition(self, node: exp.Expr) -> str:
        return self._target.coerce("boolean", self.value(node)).sql

    def key(self, node: exp.Expr) -> str:
        """Generate a key to group or order by. A bare number is cast, or it would be read as a position."""
        value = self.value(node)
        return f"CAST({value.sql} AS INT)" if value.sql.isdecimal() else value.sql

    def ordering(self, key: exp.Expr) -> str:
        if not isinstance(key, exp.Ordered):
            raise self._refusal(key)
        return f"{self.key(key.this)} {direction(key)}"

    def _refusal(self, node: exp.Expr) -> Exception:
        return self._target.refusal(f"`{' '.join(node.sql('hive').split())[:60]}`")

    def _generate(self, node: exp.Expr, kind: pa.DataType) -> Value:
        target, operator = self._target, type(node)
        if id(node) in self._analysis.user_functions:
            name, call = user_call(node)
            assert call
            arguments = ", ".join(self.value(argument).sql for argument in call.expressions)
            return Value(f"{'.'.join(map(target.name, name.split('.')))}({arguments})", kind)
        if operator in ARITHMETIC:
            return self._arithmetic(ARITHMETIC[operator], node.this, node.expression, kind)
        if operator in _INTEGER_HELPERS:
            sides = (
                cast(target, target.coerce("bigint", self.value(side)), BIGINT)
                for side in (node.this, node.expression)
            )
            return cast(
                target,
                Value(target.helper(_INTEGER_HELPERS[operator], *(s.sql for s in sides)), BIGINT),
                kind,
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
                return apply_negation(node, f"({self.value(node.this).sql} IS NULL)")
            case exp.Like():
                sides = (target.coerce("text", self.value(side)) for side in (node.this, node.expression))
                return apply_negation(node, patterns.like(target, *sides))
            case exp.RegexpLike():
                return self._call(FunctionCall(target, "rlike", kind), [node.this, node.expression])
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
                return self._call(FunctionCall(target, "concat", kind), [node.this, node.expression])
            case exp.Bracket(expressions=[index]):
                return functions.item(target, self.value(node.this), self.value(index))
            case exp.Dot(expression=exp.Identifier()):
                return functions.member(target, self.value(node.this), node.name)
            case exp.Extract():
                name = {"week": "weekofyear"}.get(node.name.lower(), node.name.lower())
                return self._call(FunctionCall(target, name, kind), [node.expression])
            case exp.Floor() if node.args.get("to"):
                return self._call(FunctionCall(target, f"floor_{node.text('to').lower()}", kind), [node.this])
            case exp.CurrentDate() | exp.CurrentTimestamp():
                return target.call(node.sql_name().lower(), [])
            case exp.Exists():
                return Value(f"(EXISTS ({self._subquery(node.this)}))", BOOLEAN)
            case exp.Subquery():
                return Value(f"({self._subquery(node)})", kind)
            case exp.Window():
                return self._window(node, kind)
        if called := name_and_arguments(node):
            return self._call(FunctionCall(target, called[0], kind), called[1])
        raise self._refusal(node)

    def _column(self, node: exp.Column) -> Value:
        if id(node) not in self._analysis.columns:
            # Only grouping__id is not recorded as a column.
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
        """Generate HAVING. There Spark finds a key of GROUPING SETS only inside an aggregate."""
        if not (self._target.is_spark and self._scope.has_sets):
            return self.condition(node)
        for key in self._scope.keys:
            self._having_keys[key] = f"if({self._grouping_bit(key)} = 0, first({self.known[key].sql}), NULL)"
        sql = self.condition(node)
        self._having_keys.clear()
        return sql

    def _arithmetic(self, operator: str, left: exp.Expr, right: exp.Expr, kind: pa.DataType) -> Value:
        if operator == "+" and isinstance(left, exp.Interval):
            left, right = right, left
        if isinstance(right, exp.Interval):
            return times.add_interval(
                self._target, self.value(left), operator, self.value(right.this), right.text("unit")
            )
        return operators.arithmetic(self._target, operator, self.value(left), self.value(right), kind)

    def _in(self, node: exp.In) -> Value:
        if isinstance(node.this, exp.Tuple):
            return self._in_tuples(node.this, node.expressions)
        target, value = self._target, self.value(node.this)
        if not (query := node.args.get("query")):
            value, *members = operators.unify(target, [value, *map(self.value, node.expressions)])
            return Value(f"({value.sql} IN ({', '.join(member.sql for member in members)}))", BOOLEAN)
        rows, (output,) = self._subquery(query), self._analysis.outputs[id(query)]
        value, member = operators.comparable(target, value, Value("_member", output.value.type))
        if member.sql != "_member":
            rows = f"SELECT {member.sql} FROM ({rows}) AS _in (_member)"
        is_negated = node.find_ancestor(exp.Not, exp.Select) is not node.parent_select
        return Value(
            f"({target.helper('present', value.sql) if is_negated else value.sql} IN ({rows}))", BOOLEAN
        )

    def _in_tuples(self, subject: exp.Expr, tuples: list[exp.Expr]) -> Value:
        """Generate `(a, b) IN (…)`. Hive compares structs, so a NULL equals a NULL."""
        tests = (
            " AND ".join(
                self._target.helper("same", self.value(a).sql, self.value(b).sql)
                for a, b in zip(subject.expressions, candidate.expressions, strict=True)
            )
            for candidate in tuples
        )
        return Value(f"({' OR '.join(tests)})", BOOLEAN)

    def _case(self, node: exp.Case, kind: pa.DataType) -> Value:
        target, branches, default = self._target, node.args["ifs"], node.args.get("default")
        if node.this:
            first, *others = operators.unify(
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

    def _call(self, call: FunctionCall, arguments: list[exp.Expr]) -> Value:
        if call.name == "grouping":
            keys = [self._analysis.values[id(argument)].sql for argument in arguments]
            return Value(f"CAST({self.grouping(keys).sql} AS {self._target.type(call.kind)})", call.kind)
        if call.name not in functions.FUNCTIONS and not self._target.has(call.name):
            raise self._target.refusal(f"{call.name}()")
        if arguments and isinstance(arguments[0], exp.Distinct):
            call, arguments = replace(call, distinct=True), [*arguments[0].expressions, *arguments[1:]]
            if call.over and call.name != "count":
                raise self._target.refusal(f"{call.name}(DISTINCT …) over a window")
        if call.name == "count" and [type(argument) for argument in arguments] == [exp.Star]:
            arguments = []
        return functions.apply(call, [self.value(argument) for argument in arguments])

    def _window(self, node: exp.Window, kind: pa.DataType) -> Value:
        name, arguments = name_and_arguments(node.this) or ("", [])
        parts = window_clauses(node, self._scope.windows)
        keys = ", ".join(map(self.key, parts.get("partition_by", ())))
        order = parts["order"].expressions if "order" in parts else []
        frame = frame_sql(parts["spec"]) if "spec" in parts and name not in FRAMELESS else ""
        ordering = ", ".join(map(self.ordering, order))
        if measures_distance(frame):
            ordering = f"{self._range_key(self.value(order[0].this))} {direction(order[0])}"
        elif not order and (frame or name in FRAMELESS):
            # Hive then orders by the keys. The other engines need an explicit order.
            ordering = keys or "CAST(0 AS INT)"
        clauses = [keys and f"PARTITION BY {keys}", ordering and f"ORDER BY {ordering}", frame]
        return self._call(
            FunctionCall(self._target, name, kind, f" OVER ({' '.join(filter(None, clauses))})"), arguments
        )

    def _range_key(self, key: Value) -> str:
        """Return the number that a RANGE frame measures."""
        if key.type == DATE:
            return self._target.helper("days_from", "DATE '1970-01-01'", key.sql)
        if not pa.types.is_integer(key.type):
            raise self._target.refusal(f"a RANGE over {hive_name(key.type)}")
        return cast(self._target, key, BIGINT).sql
