"""Translate one expression. A node that is not named here is refused."""

import re
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql import aggregates, functions, nested, operators, patterns, strings, times, windows
from sqlkit.sql.hiveql.casts import cast, unified
from sqlkit.sql.hiveql.refusals import blamed, only, uncompared
from sqlkit.sql.hiveql.registry import CONSTANTS_FROM, listed
from sqlkit.sql.hiveql.scope import Scope
from sqlkit.sql.hiveql.templates import helper, require
from sqlkit.sql.hiveql.values import (
    BOOLEAN,
    INT,
    STRING,
    TYPE,
    UNSURE,
    Refusal,
    Value,
    in_hive,
    null,
    number,
    text,
)
from sqlkit.sql.parsing.user_sql import USER_SQL
from sqlkit.sql.types import arrow_type, is_number, length_of

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_OF_INTEGERS = {exp.IntDiv: "DIV", exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "^"}
_COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_COMPARISONS[exp.NullSafeEQ] = "IS NOT DISTINCT FROM"
_RANKED_OTHERWISE = (exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.DPipe)
_FLOORED = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_EXTRACTED = {"week": "weekofyear", "dayofweek": "dayofweek"}
_EXTRACTED |= {name: name for name in ("year", "quarter", "month", "day", "hour", "minute", "second")}


def function_names() -> list[str]:
    """The functions that have been compared with Hive."""
    special = {"cast", "extract", "grouping", *aggregates.WINDOW_FUNCTIONS, *aggregates.GENERATORS}
    return sorted(functions.scalar_names() | aggregates.aggregate_names() | special)


def name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]] | None:
    """The name and the arguments, also of the few calls that have a grammar of their own."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower(), node.expressions
    if not isinstance(node, exp.Func) or isinstance(node, exp.Case | exp.Cast):
        return None
    if not node.meta_get(USER_SQL):
        # A sample's filter has this one.
        return ("floor", [node.this]) if isinstance(node, exp.Floor) else None
    if any(isinstance(part, str) for part in node.args.values()):
        raise uncompared(node)
    return node.meta[USER_SQL], list(node.iter_expressions())


class Expressions:
    def __init__(self, scope: Scope, clause: str, aggregates: bool = False, windows: bool = False) -> None:
        self._scope, self._clause = scope, clause
        self._takes_aggregates, self._takes_windows = aggregates, windows

    def value(self, node: exp.Expr) -> Value:
        scope = self._scope
        before, sized = len(scope.ungrouped), scope.sized
        with blamed(node):
            value = scope.foreign(node, self.value) or self._translated(node)
            if scope.sized > sized and "string" in str(value.type) and not isinstance(node, exp.Cast):
                value = replace(value, declared=value.declared or UNSURE)
            scope.sized = sized + bool(value.declared)
            if value.sql in scope.keys:
                del scope.ungrouped[before:]
                if scope.has_sets and self._clause == "an aggregate":
                    raise Refusal(
                        "Hive 2.3 takes no key of GROUPING SETS, ROLLUP or CUBE inside an aggregate"
                    )
        node.meta[TYPE] = value.type
        scope.note(node, value)
        return value

    def condition(self, node: exp.Expr) -> str:
        with blamed(node):
            return require("boolean", self.value(node), self._clause).sql

    def ordering(self, keys: list[exp.Expr]) -> str:
        spelt = []
        for key in keys:
            key = key if isinstance(key, exp.Ordered) else exp.Ordered(this=key.copy(), nulls_first=True)
            only(key, "this", "desc", "nulls_first")
            spelt.append(f"{self.key(key.this)} {direction(key)}")
        return ", ".join(spelt)

    def key(self, node: exp.Expr) -> str:
        """To group or order by: DuckDB would take a bare number for a column's place."""
        value = self.value(node)
        with blamed(node):
            if pa.types.is_map(value.type):
                raise Refusal(f"{self._clause} cannot compare maps")
        return (
            f"coalesce({value.sql})"
            if re.fullmatch(r"\d+|'.*'|TRUE|FALSE|NULL", value.sql, re.S)
            else value.sql
        )

    def folded(self, node: exp.Expr) -> Value:
        """A constant is worked out first, since a type or a pattern may depend on its value."""
        return self._fold(node, self.value(node))

    def _fold(self, node: exp.Expr, value: Value) -> Value:
        exact = value.type == STRING or (is_number(value.type) and not pa.types.is_floating(value.type))
        if value.literal is not None or not exact or not all(map(_is_steady, node.walk())):
            return value
        found = self._scope.evaluate(value.sql)
        if isinstance(found, str | int | Decimal):
            value = replace(value, literal=found)
            self._scope.note(node, value)
        return value

    def _translated(self, node: exp.Expr) -> Value:
        kind = type(node)
        if isinstance(node, _RANKED_OTHERWISE):
            _require_brackets(node)
        if kind in _ARITHMETIC:
            return self._arithmetic(_ARITHMETIC[kind], node.this, node.expression)
        if kind in _OF_INTEGERS:
            return operators.of_integers(
                _OF_INTEGERS[kind], self.value(node.this), self.value(node.expression)
            )
        if kind in _COMPARISONS:
            return operators.comparison(
                _COMPARISONS[kind], self.value(node.this), self.value(node.expression)
            )
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Column() if not node.is_star:
                return self._column(node)
            case exp.Literal():
                return text(node.this) if node.is_string else _number(node.this)
            case exp.Null():
                return null()
            case exp.Boolean():
                return Value("TRUE" if node.this else "FALSE", BOOLEAN)
            case exp.Neg():
                return operators.negative(self.value(node.this))
            case exp.BitwiseNot():
                value = require("bigint", self.value(node.this), "~")
                return Value(f"(~ {value.sql})", value.type)
            case exp.And() | exp.Or():
                parts = [
                    require("boolean", self.value(part), node.key.upper()) for part in node.flatten(False)
                ]
                return Value(f"({f' {node.key.upper()} '.join(part.sql for part in parts)})", BOOLEAN)
            case exp.Not():
                return Value(f"(NOT {require('boolean', self.value(node.this), 'NOT').sql})", BOOLEAN)
            case exp.Is(expression=exp.Null()):
                return _negated(node, f"({self.value(node.this).sql} IS NULL)")
            case exp.Like():
                subject, pattern = self.value(node.this), self.folded(node.expression)
                return _negated(
                    node, patterns.like(*(require("text", v, "LIKE") for v in (subject, pattern)))
                )
            case exp.RegexpLike():
                return strings.matches(self.value(node.this), self.folded(node.expression))
            case exp.Between():
                only(node, "this", "low", "high")
                return operators.between(*(self.value(node.args[key]) for key in ("this", "low", "high")))
            case exp.In():
                return self._in(node)
            case exp.Case():
                return self._case(node)
            case exp.Cast() if not node.args.get("safe") or node.meta_get(USER_SQL) != "try_cast":
                return self._cast(node)
            case exp.DPipe():
                return functions.apply("concat", [self.value(node.this), self.value(node.expression)])
            case exp.Concat() if all(part.is_string for part in node.expressions):
                return text("".join(part.name for part in node.expressions))
            case exp.Bracket(expressions=[index]):
                return nested.item(self.value(node.this), self.value(index))
            case exp.Dot(expression=exp.Identifier()):
                return nested.member(self.value(node.this), node.name)
            case exp.Extract() if node.name.lower() in _EXTRACTED:
                return functions.apply(_EXTRACTED[node.name.lower()], [self.value(node.expression)])
            case exp.Floor() if node.text("to").lower() in _FLOORED:
                return functions.apply(f"floor_{node.text('to').lower()}", [self.value(node.this)])
            case exp.CurrentDate() | exp.CurrentTimestamp():
                return functions.apply(node.sql_name().lower(), [])
            case exp.Exists():
                return Value(f"(EXISTS ({self._scope.subquery(node.this, self._scope).sql}))", BOOLEAN)
            case exp.Subquery():
                return self._one_column(node)
            case exp.Window():
                return self._window(node)
            case exp.Anonymous(this="murmur_hash") if not node.meta_get(USER_SQL):
                return functions.murmur_hash([self.value(each) for each in node.expressions])
        if called := name_and_arguments(node):
            return self._call(*called)
        raise uncompared(node)

    def _column(self, node: exp.Column) -> Value:
        scope = self._scope
        if node.name.lower() == "grouping__id" and scope.has_sets and self._takes_aggregates:
            return self._grouping(scope.keys)
        return scope.column(node)

    def _grouping(self, keys: list[str]) -> Value:
        if not self._takes_aggregates or not keys or not set(keys) <= set(self._scope.keys):
            raise Refusal("grouping() takes keys of the GROUP BY, in SELECT, HAVING or ORDER BY")
        return Value(f"CAST(grouping({', '.join(keys)}) AS INT)", INT)

    def _arithmetic(self, operator: str, left: exp.Expr, right: exp.Expr) -> Value:
        if operator == "+" and isinstance(left, exp.Interval):
            left, right = right, left
        if operator in "+-" and isinstance(right, exp.Interval):
            unit = right.args["unit"].sql() if right.args.get("unit") else "no unit"
            return times.shifted(self.value(left), operator, self.value(right.this), unit)
        sides = [self.value(left), self.value(right)]
        if any(pa.types.is_decimal(side.type) for side in sides):
            nodes = zip((left, right), sides, strict=True)
            sides = [self._fold(node, side) for node, side in nodes]
        return operators.arithmetic(operator, *sides)

    def _in(self, node: exp.In) -> Value:
        only(node, "this", "expressions", "query")
        if isinstance(node.this, exp.Tuple) and node.expressions:
            own, *others = [
                [self.value(part) for part in (each.expressions if isinstance(each, exp.Tuple) else [each])]
                for each in (node.this, *node.expressions)
            ]
            return operators.among_tuples(own, others)
        value = self.value(node.this)
        if query := node.args.get("query"):
            rows = self._one_column(query)
            value, member = operators.comparable(value, Value('"_in"."member"', rows.type))
            if node.find_ancestor(exp.Not, exp.Select) is not node.parent_select:
                value = replace(value, sql=helper("present", value.sql))
            return Value(
                f'({value.sql} IN (SELECT {member.sql} FROM {rows.sql} AS "_in"("member")))', BOOLEAN
            )
        if not node.expressions:
            raise Refusal("the list after IN is empty")
        value, *members = unified([value, *map(self.value, node.expressions)], "IN")
        if pa.types.is_nested(value.type):
            raise Refusal(f"IN has not been compared with Hive for {in_hive(value.type)}")
        return Value(f"({value.sql} IN ({listed(members)}))", BOOLEAN)

    def _one_column(self, node: exp.Expr) -> Value:
        rows = self._scope.subquery(node, self._scope)
        if len(rows.outputs) != 1:
            raise Refusal(f"this subquery must give one column, not {len(rows.outputs)}")
        return Value(f"({rows.sql})", rows.outputs[0].value.type)

    def _case(self, node: exp.Case) -> Value:
        branches, default = node.args["ifs"], node.args.get("default")
        tests = [self.value(branch.this) for branch in branches]
        subject = ""
        if node.this:
            first, *tests = unified([self.value(node.this), *tests], "CASE")
            subject = f" {first.sql}"
        else:
            tests = [require("boolean", test, "WHEN") for test in tests]
        results = [self.value(branch.args["true"]) for branch in branches]
        *results, otherwise = unified([*results, self.value(default) if default else null()], "CASE")
        whens = " ".join(f"WHEN {a.sql} THEN {b.sql}" for a, b in zip(tests, results, strict=True))
        return Value(
            f"CASE{subject} {whens} ELSE {otherwise.sql} END", otherwise.type, declared=otherwise.declared
        )

    def _cast(self, node: exp.Cast) -> Value:
        only(node, "this", "to", "safe")
        try:
            kind, length = arrow_type(node.to), length_of(node.to)
        except InputError as error:
            raise Refusal(str(error).rstrip(".")) from None
        value = cast(self.value(node.this), kind)
        if length and node.to.is_type(exp.DType.CHAR):
            return Value(f"rtrim(left({value.sql}, {length}), ' ')", STRING, declared=f"char({length})")
        if length:
            return Value(f"left({value.sql}, {length})", STRING, declared=f"varchar({length})")
        return replace(value, is_column=False)

    def _call(self, name: str, arguments: list[exp.Expr]) -> Value:
        if name in functions.scalar_names():
            first = CONSTANTS_FROM.get(name, len(arguments))
            values = [value for each in arguments[:first] for value in self._spread(each)]
            return functions.apply(name, [*values, *map(self.folded, arguments[first:])])
        if name == "grouping":
            bits = self._grouping([self.key(argument) for argument in arguments])
            return cast(bits, pa.int8()) if len(arguments) == 1 else bits
        if name in aggregates.aggregate_names():
            if not self._takes_aggregates:
                raise Refusal(f"{name}() cannot stand in {self._clause}")
            before, self._scope.aggregates = len(self._scope.ungrouped), True
            shown, self._scope.aliases = self._scope.aliases, ()
            value = Expressions(self._scope, "an aggregate")._aggregate(name, arguments, "")
            del self._scope.ungrouped[before:]
            self._scope.aliases = shown
            return value
        if name in aggregates.WINDOW_FUNCTIONS:
            raise Refusal(f"{name}() needs OVER (…)")
        if name in aggregates.GENERATORS:
            raise Refusal(f"{name}() must stand alone in its SELECT, or in a LATERAL VIEW")
        near = get_close_matches(name, function_names(), 1, 0.85)
        hint = f"; did you mean {near[0]}()?" if near else ". docs/hiveql.md lists those that have"
        raise Refusal(f"{name}() is not among the functions that have been compared with Hive{hint}")

    def _spread(self, node: exp.Expr) -> list[Value]:
        """As an argument, * stands for all columns."""
        if not node.is_star or not isinstance(node, exp.Star | exp.Column):
            return [self.value(node)]
        only(node if isinstance(node, exp.Star) else node.this)
        return [each.value for each in self._scope.star(node.text("table"))]

    def _aggregate(self, name: str, arguments: list[exp.Expr], over: str) -> Value:
        distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
        if distinct:
            arguments = [*arguments[0].expressions, *arguments[1:]]
        if name == "count" and not distinct and [type(argument) for argument in arguments] == [exp.Star]:
            arguments = []
        return aggregates.aggregate(aggregates.Use(name, distinct, over), list(map(self.value, arguments)))

    def _window(self, node: exp.Window) -> Value:
        only(node, "this", "partition_by", "order", "spec", "alias", "over")
        if not self._takes_windows:
            raise Refusal(f"a window function cannot stand in {self._clause}")
        name, arguments = name_and_arguments(node.this) or ("", [])
        inner = Expressions(self._scope, "a window", self._takes_aggregates)
        if name not in aggregates.aggregate_names() | aggregates.WINDOW_FUNCTIONS.keys():
            inner.value(node.this)
            raise Refusal(f"{name}() is no window function")
        parts = windows.parts_of(node, self._scope.windows)
        keys = [inner.key(key) for key in parts.get("partition_by", ())]
        order = parts["order"].expressions if "order" in parts else []
        frame = windows.frame_of(parts["spec"]) if "spec" in parts else ""
        if frame and name in aggregates.FRAMELESS:
            if not frame.endswith(windows.WHOLE_PARTITION):
                raise Refusal(f"{name}() takes no ROWS or RANGE")
            frame = ""
        if (order or frame) and name != "count" and arguments and isinstance(arguments[0], exp.Distinct):
            raise Refusal(f"{name}(DISTINCT …) over a window with an order has not been compared with Hive")
        ordering = inner.ordering(order)
        if windows.measures_distance(frame):
            if len(order) != 1:
                raise Refusal("RANGE with a distance needs exactly one key after ORDER BY")
            ordering = f"{windows.range_key(inner.value(order[0].this))} {direction(order[0])}"
        clauses = [f"PARTITION BY {', '.join(keys)}" * bool(keys), ordering and f"ORDER BY {ordering}", frame]
        over = windows.steady(" ".join(filter(None, clauses)), self._scope.keys)
        return inner._aggregate(name, arguments, f" OVER ({over})")


def direction(key: exp.Expr) -> str:
    order = "DESC" if key.args.get("desc") else "ASC"
    return f"{order} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


def _number(spelt: str) -> Value:
    if not re.fullmatch(r"\d*\.?\d*([eE][+-]?\d+)?", spelt, re.ASCII):
        raise Refusal(f"{spelt} is no number")
    if "e" in spelt.lower():
        return number(float(spelt))
    return number(int(spelt) if spelt.isdigit() and len(spelt) < 40 else Decimal(spelt))


def _negated(node: exp.Expr, sql: str) -> Value:
    return Value(f"(NOT {sql})" if node.args.get("negate") else sql, BOOLEAN)


def _is_steady(node: exp.Expr) -> bool:
    if isinstance(node, exp.Column | exp.Query | exp.Window | exp.CurrentDate | exp.CurrentTimestamp):
        return False
    name, arguments = name_and_arguments(node) or ("", [node])
    return bool(arguments) and name not in aggregates.aggregate_names()


def _require_brackets(node: exp.Expr) -> None:
    """Hive ranks these operators, which sqlglot reads from left to right."""
    others = (*_ARITHMETIC, exp.IntDiv) if isinstance(node, exp.BitwiseXor) else ()
    for side in (node.this, node.expression):
        if isinstance(side, _RANKED_OTHERWISE + others) and type(side) is not type(node):
            raise Refusal("put brackets where &, |, ^ and || meet other operators")
