"""Translate one expression for DuckDB. A node that is not handled here is refused."""

import re
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql import aggregates, functions, nested, operators, patterns, strings, times, windows
from sqlkit.sql.hiveql.casts import cast, unify
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal, allow_only, not_compared, refusals_at
from sqlkit.sql.hiveql.registry import CONSTANTS_FROM, join_sql
from sqlkit.sql.hiveql.scope import Scope
from sqlkit.sql.hiveql.templates import coerce, helper
from sqlkit.sql.hiveql.values import (
    BOOLEAN,
    INT,
    STRING,
    TYPE,
    UNKNOWN_TYPE,
    Value,
    hive_name,
    null,
    number,
    text,
)
from sqlkit.sql.parsing.user_sql import USER_SQL
from sqlkit.sql.types import arrow_type, is_number, length_of

ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_INTEGER_OPERATORS = {exp.IntDiv: "DIV", exp.BitwiseAnd: "&", exp.BitwiseOr: "|", exp.BitwiseXor: "^"}
COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_COMPARISONS = COMPARISONS | {exp.NullSafeEQ: "IS NOT DISTINCT FROM"}
_OTHER_PRECEDENCE = (exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.DPipe)
_EXTRACT_FUNCTIONS = {unit: unit for unit in (*times.UNITS, "dayofweek")} | {"week": "weekofyear"}


def function_names() -> list[str]:
    """Return the names of the functions that have been compared with Hive."""
    special = {"cast", "extract", "grouping", *aggregates.WINDOW_FUNCTIONS, *aggregates.GENERATORS}
    return sorted(functions.scalar_names() | aggregates.aggregate_names() | special)


def name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]] | None:
    """Split a function call, also one with special syntax. Return None if `node` is not a call."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower(), node.expressions
    if not isinstance(node, exp.Func) or isinstance(node, exp.Case | exp.Cast):
        return None
    if not node.meta_get(USER_SQL):
        # The filter that replaces a TABLESAMPLE uses floor().
        return ("floor", [node.this]) if isinstance(node, exp.Floor) else None
    if any(isinstance(part, str) for part in node.args.values()):
        raise not_compared(node)
    return node.meta[USER_SQL], list(node.iter_expressions())


class ExpressionTranslator:
    """Translates the expressions in one clause of a SELECT. `QueryTranslator` makes one for each clause.

    `clause` names it in refusals. `aggregates` and `windows` say whether it may contain those functions.
    """

    def __init__(self, scope: Scope, clause: str, aggregates: bool = False, windows: bool = False) -> None:
        self._scope, self._clause = scope, clause
        self._takes_aggregates, self._takes_windows = aggregates, windows

    def value(self, node: exp.Expr) -> Value:
        scope = self._scope
        ungrouped_before, sized_before = len(scope.ungrouped), scope.sized_operands
        with refusals_at(node):
            value = scope.user_function_call(node, self.value) or self._translate(node)
            if (
                scope.sized_operands > sized_before
                and "string" in str(value.type)
                and not isinstance(node, exp.Cast)
            ):
                value = replace(value, declared=value.declared or UNKNOWN_TYPE)
            scope.sized_operands = sized_before + bool(value.declared)
            if value.sql in scope.keys:
                del scope.ungrouped[ungrouped_before:]
                if scope.has_sets and self._clause == "an aggregate":
                    raise DialectRefusal(
                        "Hive 2.3 takes no key of GROUPING SETS, ROLLUP or CUBE inside an aggregate"
                    )
        node.meta[TYPE] = value.type
        scope.record(node, value)
        return value

    def condition(self, node: exp.Expr) -> str:
        with refusals_at(node):
            return coerce("boolean", self.value(node), self._clause).sql

    def ordering(self, keys: list[exp.Expr]) -> str:
        sort_keys = []
        for key in keys:
            key = key if isinstance(key, exp.Ordered) else exp.Ordered(this=key.copy(), nulls_first=True)
            allow_only(key, "this", "desc", "nulls_first")
            sort_keys.append(f"{self.key(key.this)} {direction(key)}")
        return ", ".join(sort_keys)

    def key(self, node: exp.Expr) -> str:
        """Translate a grouping or sort key. A constant is wrapped, or DuckDB would read a position."""
        value = self.value(node)
        with refusals_at(node):
            if pa.types.is_map(value.type):
                raise Refusal(f"{self._clause} cannot compare maps")
        return (
            f"coalesce({value.sql})"
            if re.fullmatch(r"\d+|'.*'|TRUE|FALSE|NULL", value.sql, re.S)
            else value.sql
        )

    def folded_value(self, node: exp.Expr) -> Value:
        """Translate `node`, and evaluate it if it is constant: a type or a pattern may depend on it."""
        return self._fold(node, self.value(node))

    def _fold(self, node: exp.Expr, value: Value) -> Value:
        exact = value.type == STRING or (is_number(value.type) and not pa.types.is_floating(value.type))
        if value.literal is not None or not exact or not all(map(_may_be_constant, node.walk())):
            return value
        result = self._scope.evaluate(value.sql)
        if isinstance(result, str | int | Decimal):
            value = replace(value, literal=result)
            self._scope.record(node, value)
        return value

    def _translate(self, node: exp.Expr) -> Value:
        kind = type(node)
        if isinstance(node, _OTHER_PRECEDENCE):
            _require_brackets(node)
        if kind in ARITHMETIC:
            return self._arithmetic(ARITHMETIC[kind], node.this, node.expression)
        if kind in _INTEGER_OPERATORS:
            return operators.integer_operation(
                _INTEGER_OPERATORS[kind], self.value(node.this), self.value(node.expression)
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
                return text(node.this) if node.is_string else _parse_number(node.this)
            case exp.Null():
                return null()
            case exp.Boolean():
                return Value("TRUE" if node.this else "FALSE", BOOLEAN)
            case exp.Neg():
                return operators.negative(self.value(node.this))
            case exp.BitwiseNot():
                value = coerce("bigint", self.value(node.this), "~")
                return Value(f"(~ {value.sql})", value.type)
            case exp.And() | exp.Or():
                parts = [
                    coerce("boolean", self.value(part), node.key.upper()) for part in node.flatten(False)
                ]
                return Value(f"({f' {node.key.upper()} '.join(part.sql for part in parts)})", BOOLEAN)
            case exp.Not():
                return Value(f"(NOT {coerce('boolean', self.value(node.this), 'NOT').sql})", BOOLEAN)
            case exp.Is(expression=exp.Null()):
                return apply_negation(node, f"({self.value(node.this).sql} IS NULL)")
            case exp.Like():
                subject, pattern = self.value(node.this), self.folded_value(node.expression)
                return apply_negation(
                    node, patterns.like(*(coerce("text", v, "LIKE") for v in (subject, pattern)))
                )
            case exp.RegexpLike():
                return strings.matches(self.value(node.this), self.folded_value(node.expression))
            case exp.Between():
                allow_only(node, "this", "low", "high")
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
            case exp.Extract() if node.name.lower() in _EXTRACT_FUNCTIONS:
                return functions.apply(_EXTRACT_FUNCTIONS[node.name.lower()], [self.value(node.expression)])
            case exp.Floor() if node.text("to").lower() in times.UNITS:
                return functions.apply(f"floor_{node.text('to').lower()}", [self.value(node.this)])
            case exp.CurrentDate() | exp.CurrentTimestamp():
                return functions.apply(node.sql_name().lower(), [])
            case exp.Exists():
                return Value(f"(EXISTS ({self._scope.subquery(node.this, self._scope).sql}))", BOOLEAN)
            case exp.Subquery():
                return self._single_column_query(node)
            case exp.Window():
                return self._window(node)
            case exp.Anonymous(this="murmur_hash") if not node.meta_get(USER_SQL):
                return functions.murmur_hash([self.value(each) for each in node.expressions])
        if called := name_and_arguments(node):
            return self._call(*called)
        raise not_compared(node)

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
            return times.add_interval(self.value(left), operator, self.value(right.this), unit)
        sides = [self.value(left), self.value(right)]
        if any(pa.types.is_decimal(side.type) for side in sides):
            nodes = zip((left, right), sides, strict=True)
            sides = [self._fold(node, side) for node, side in nodes]
        return operators.arithmetic(operator, *sides)

    def _in(self, node: exp.In) -> Value:
        allow_only(node, "this", "expressions", "query")
        if isinstance(node.this, exp.Tuple) and node.expressions:
            subject, *others = [
                [self.value(part) for part in (each.expressions if isinstance(each, exp.Tuple) else [each])]
                for each in (node.this, *node.expressions)
            ]
            return operators.in_tuples(subject, others)
        value = self.value(node.this)
        if query := node.args.get("query"):
            rows = self._single_column_query(query)
            value, member = operators.comparable(value, Value('"_in"."member"', rows.type))
            if node.find_ancestor(exp.Not, exp.Select) is not node.parent_select:
                value = replace(value, sql=helper("present", value.sql))
            return Value(
                f'({value.sql} IN (SELECT {member.sql} FROM {rows.sql} AS "_in"("member")))', BOOLEAN
            )
        if not node.expressions:
            raise Refusal("the list after IN is empty")
        value, *members = unify([value, *map(self.value, node.expressions)], "IN")
        if pa.types.is_nested(value.type):
            raise DialectRefusal(f"IN has not been compared with Hive for {hive_name(value.type)}")
        return Value(f"({value.sql} IN ({join_sql(members)}))", BOOLEAN)

    def _single_column_query(self, node: exp.Expr) -> Value:
        rows = self._scope.subquery(node, self._scope)
        if len(rows.outputs) != 1:
            raise Refusal(f"this subquery must give one column, not {len(rows.outputs)}")
        return Value(f"({rows.sql})", rows.outputs[0].value.type)

    def _case(self, node: exp.Case) -> Value:
        branches, default = node.args["ifs"], node.args.get("default")
        tests = [self.value(branch.this) for branch in branches]
        subject = ""
        if node.this:
            first, *tests = unify([self.value(node.this), *tests], "CASE")
            subject = f" {first.sql}"
        else:
            tests = [coerce("boolean", test, "WHEN") for test in tests]
        results = [self.value(branch.args["true"]) for branch in branches]
        *results, otherwise = unify([*results, self.value(default) if default else null()], "CASE")
        whens = " ".join(f"WHEN {a.sql} THEN {b.sql}" for a, b in zip(tests, results, strict=True))
        return Value(
            f"CASE{subject} {whens} ELSE {otherwise.sql} END", otherwise.type, declared=otherwise.declared
        )

    def _cast(self, node: exp.Cast) -> Value:
        allow_only(node, "this", "to", "safe")
        try:
            kind, length = arrow_type(node.to), length_of(node.to)
        except InputError as error:
            raise Refusal(str(error).rstrip(".")) from error
        value = cast(self.value(node.this), kind)
        if length and node.to.is_type(exp.DType.CHAR):
            return Value(f"rtrim(left({value.sql}, {length}), ' ')", STRING, declared=f"char({length})")
        if length:
            return Value(f"left({value.sql}, {length})", STRING, declared=f"varchar({length})")
        return replace(value, is_column=False)

    def _call(self, name: str, arguments: list[exp.Expr]) -> Value:
        if name in functions.scalar_names():
            first = CONSTANTS_FROM.get(name, len(arguments))
            values = [value for each in arguments[:first] for value in self._expand_star(each)]
            return functions.apply(name, [*values, *map(self.folded_value, arguments[first:])])
        if name == "grouping":
            bits = self._grouping([self.key(argument) for argument in arguments])
            return cast(bits, pa.int8()) if len(arguments) == 1 else bits
        if name in aggregates.aggregate_names():
            if not self._takes_aggregates:
                raise Refusal(f"{name}() cannot be used in {self._clause}")
            before, self._scope.has_aggregates = len(self._scope.ungrouped), True
            aliases, self._scope.aliases = self._scope.aliases, ()
            value = ExpressionTranslator(self._scope, "an aggregate")._aggregate(name, arguments, "")
            del self._scope.ungrouped[before:]
            self._scope.aliases = aliases
            return value
        if name in aggregates.WINDOW_FUNCTIONS:
            raise Refusal(f"{name}() needs OVER (…)")
        if name in aggregates.GENERATORS:
            raise Refusal(f"{name}() must be the only output of its SELECT, or be in a LATERAL VIEW")
        near = get_close_matches(name, function_names(), 1, 0.85)
        hint = f"; did you mean {near[0]}()?" if near else ". docs/hiveql.md lists those that have"
        raise DialectRefusal(f"{name}() is not among the functions that have been compared with Hive{hint}")

    def _expand_star(self, node: exp.Expr) -> list[Value]:
        """Translate an argument. `*` expands to all columns."""
        if not node.is_star or not isinstance(node, exp.Star | exp.Column):
            return [self.value(node)]
        allow_only(node if isinstance(node, exp.Star) else node.this)
        return [each.value for each in self._scope.star(node.text("table"))]

    def _aggregate(self, name: str, arguments: list[exp.Expr], over: str) -> Value:
        distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
        if distinct:
            arguments = [*arguments[0].expressions, *arguments[1:]]
        if name == "count" and not distinct and [type(argument) for argument in arguments] == [exp.Star]:
            arguments = []
        return aggregates.aggregate(
            aggregates.AggregateCall(name, distinct, over), list(map(self.value, arguments))
        )

    def _window(self, node: exp.Window) -> Value:
        allow_only(node, "this", "partition_by", "order", "spec", "alias", "over")
        if not self._takes_windows:
            raise Refusal(f"a window function cannot be used in {self._clause}")
        name, arguments = name_and_arguments(node.this) or ("", [])
        inner = ExpressionTranslator(self._scope, "a window", self._takes_aggregates)
        if name not in aggregates.aggregate_names() | aggregates.WINDOW_FUNCTIONS.keys():
            inner.value(node.this)
            raise Refusal(f"{name}() is not a window function")
        parts = windows.window_clauses(node, self._scope.windows)
        keys = [inner.key(key) for key in parts.get("partition_by", ())]
        order = parts["order"].expressions if "order" in parts else []
        frame = windows.frame_sql(parts["spec"]) if "spec" in parts else ""
        if frame and name in aggregates.FRAMELESS:
            if not frame.endswith(windows.WHOLE_PARTITION):
                raise Refusal(f"{name}() takes no ROWS or RANGE")
            frame = ""
        if (order or frame) and name != "count" and arguments and isinstance(arguments[0], exp.Distinct):
            raise DialectRefusal(
                f"{name}(DISTINCT …) over a window with an order has not been compared with Hive"
            )
        ordering = inner.ordering(order)
        if windows.measures_distance(frame):
            if len(order) != 1:
                raise Refusal("RANGE with a distance needs exactly one key after ORDER BY")
            ordering = f"{windows.range_key(inner.value(order[0].this))} {direction(order[0])}"
        clauses = [f"PARTITION BY {', '.join(keys)}" * bool(keys), ordering and f"ORDER BY {ordering}", frame]
        over = windows.without_volatile_calls(" ".join(filter(None, clauses)), self._scope.keys)
        return inner._aggregate(name, arguments, f" OVER ({over})")


def direction(key: exp.Expr) -> str:
    order = "DESC" if key.args.get("desc") else "ASC"
    return f"{order} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


def _parse_number(digits: str) -> Value:
    if not re.fullmatch(r"\d*\.?\d*([eE][+-]?\d+)?", digits, re.ASCII):
        raise Refusal(f"{digits} is not a number")
    if "e" in digits.lower():
        return number(float(digits))
    return number(int(digits) if digits.isdigit() and len(digits) < 40 else Decimal(digits))


def apply_negation(node: exp.Expr, sql: str) -> Value:
    return Value(f"(NOT {sql})" if node.args.get("negate") else sql, BOOLEAN)


def _may_be_constant(node: exp.Expr) -> bool:
    """Return whether `node` may be part of a constant expression."""
    if isinstance(node, exp.Column | exp.Query | exp.Window | exp.CurrentDate | exp.CurrentTimestamp):
        return False
    name, arguments = name_and_arguments(node) or ("", [node])
    return bool(arguments) and name not in aggregates.aggregate_names()


def _require_brackets(node: exp.Expr) -> None:
    """Refuse a mix of operators to which Hive and sqlglot give different precedence."""
    others = (*ARITHMETIC, exp.IntDiv) if isinstance(node, exp.BitwiseXor) else ()
    for side in (node.this, node.expression):
        if isinstance(side, _OTHER_PRECEDENCE + others) and type(side) is not type(node):
            raise Refusal("put brackets where &, |, ^ and || meet other operators")
