"""Arithmetic and comparisons, with Hive's conversions and result types."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, compared_type, digits, wider_type, wrap_integer
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.templates import coerce, helper
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOAT,
    STRING,
    VOID,
    Value,
    duckdb_name,
    hive_name,
    number,
)
from sqlkit.sql.types import is_number

JAVA_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[dDfF]?|NaN|Infinity)\s*", re.ASCII)


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    """Translate +, -, *, /, % or pmod."""
    kind = wider_type(_numeric_type(left, operator), _numeric_type(right, operator))
    if pa.types.is_decimal(kind):
        return _decimal_arithmetic(operator, _narrow_constant(left), _narrow_constant(right))
    if operator == "/":
        return Value(f"({cast(left, DOUBLE).sql} / nullif({cast(right, DOUBLE).sql}, 0))", DOUBLE)
    if not pa.types.is_integer(kind):
        return Value(_operation_sql(operator, cast(left, kind).sql, cast(right, kind).sql), kind)
    sql = _operation_sql(operator, cast(left, BIGINT).sql, cast(right, BIGINT).sql)
    return Value(sql if kind == BIGINT else wrap_integer(sql, kind), kind)


def negative(value: Value) -> Value:
    value = cast(value, _numeric_type(value, "-"))
    if isinstance(value.literal, Decimal):
        return number(value.literal.copy_negate(), value.type)
    if isinstance(value.literal, int | float):
        return number(-value.literal, value.type)
    if pa.types.is_integer(value.type) and value.type != BIGINT:
        return Value(wrap_integer(f"(-{cast(value, BIGINT).sql})", value.type), value.type)
    return Value(f"(-{value.sql})", value.type)


def integer_operation(operator: str, left: Value, right: Value) -> Value:
    """Translate DIV, &, | or ^."""
    left, right = (coerce("bigint", value, operator) for value in (left, right))
    kind = BIGINT if operator == "DIV" else wider_type(left.type, right.type)
    a, b = cast(left, kind).sql, cast(right, kind).sql
    special = {"DIV": f"({a} // {b})", "^": f"xor({a}, {b})"}
    return Value(special.get(operator, f"({a} {operator} {b})"), kind)


def comparison(operator: str, left: Value, right: Value) -> Value:
    if operator == "IS NOT DISTINCT FROM" and mixes_text(left, right):
        raise DialectRefusal(
            "<=> of a string and another type has not been compared with Hive: cast one of them"
        )
    for column, constant in ((left, right), (right, left)):
        # Hive converts a constant to the type of the column that it is compared with.
        if column.is_column and is_number(column.type) and not pa.types.is_decimal(column.type):
            literal = constant.literal
            if isinstance(literal, str) and operator == "=" and not JAVA_NUMBER.fullmatch(literal):
                return Value("FALSE", BOOLEAN)
            if (
                isinstance(literal, str)
                and column.type == BIGINT
                and re.fullmatch(r"[+-]?[0-9]{1,19}", literal)
            ):
                left, right = (number(int(literal)) if side is constant else side for side in (left, right))
            elif isinstance(literal, str | float) and column.type == FLOAT:
                left, right = cast(left, FLOAT), cast(right, FLOAT)
    left, right = comparable(left, right)
    return Value(f"({left.sql} {operator} {right.sql})", BOOLEAN)


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Cast two values to the type in which Hive compares them."""
    kind = compared_type(left.type, right.type)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return left, right
    return cast(left, kind), cast(right, kind)


def between(value: Value, low: Value, high: Value) -> Value:
    if mixes_text(low, high):
        above, below = comparison(">=", value, low).sql, comparison("<=", value, high).sql
        return Value(f"CASE {above} WHEN TRUE THEN {below} WHEN FALSE THEN FALSE END", BOOLEAN)
    kind = compared_type(compared_type(value.type, low.type), high.type)
    sides = [cast(side, kind) for side in (value, low, high)]
    if sides[1].literal is None:
        return Value(helper("between", *(side.sql for side in sides)), BOOLEAN)
    return Value("({} BETWEEN {} AND {})".format(*(side.sql for side in sides)), BOOLEAN)


def in_tuples(values: Sequence[Value], tuples: Sequence[Sequence[Value]]) -> Value:
    """Translate `(a, b) IN (…)`. Hive compares structs, so a NULL equals a NULL."""
    for other in tuples:
        if len(other) != len(values):
            raise Refusal(f"each tuple after IN must have {len(values)} values")
        for value, member in zip(values, other, strict=True):
            if (
                value.type != member.type
                or value.declared != member.declared
                or pa.types.is_nested(value.type)
            ):
                raise DialectRefusal(
                    f"in a tuple, Hive 2.3 finds no {value.declared or hive_name(value.type)} equal to "
                    f"{member.declared or hive_name(member.type)}: cast one of them"
                )
    subject, *others = (f"row({', '.join(each.sql for each in row)})" for row in (values, *tuples))
    return Value(f"list_contains([{', '.join(others)}], {subject})", BOOLEAN)


def divide(dividend: Value, divisor: Value, kind: pa.DataType) -> Value:
    """Divide exactly, and return a decimal of type `kind`."""
    shift = kind.scale - digits(dividend.type)[1] + digits(divisor.type)[1]
    a, b = (
        helper("unscaled", value.sql) + (f" * {10**power}" if power > 0 else "")
        for value, power in ((dividend, shift), (divisor, -shift))
    )
    unit = number(Decimal(1).scaleb(-kind.scale)).sql
    return Value(f"TRY_CAST({helper('quotient', f'({a})', f'({b})')} * {unit} AS {duckdb_name(kind)})", kind)


def mixes_text(left: Value, right: Value) -> bool:
    kinds = {left.type, right.type} - {VOID}
    return STRING in kinds and len(kinds) > 1


def _numeric_type(value: Value, operator: str) -> pa.DataType:
    if value.type in (STRING, VOID):
        return DOUBLE
    if not is_number(value.type):
        raise Refusal(f"{operator} takes numbers here, not {hive_name(value.type)}")
    return value.type


def _narrow_constant(value: Value) -> Value:
    """Give a constant the decimal type with just the digits that it has."""
    return number(Decimal(value.literal)) if value.literal is not None else value


def _operation_sql(operator: str, left: str, right: str) -> str:
    if operator == "pmod":
        return helper("positive_remainder", left, right)
    return f"({left} % nullif({right}, 0))" if operator == "%" else f"({left} {operator} {right})"


def _decimal_arithmetic(operator: str, left: Value, right: Value) -> Value:
    (whole, scale), (other_whole, other_scale) = digits(left.type), digits(right.type)
    exact_scale = scale + other_scale if operator == "*" else max(scale, other_scale)
    whole, scale = {
        "*": (whole + other_whole + 1, exact_scale),
        "/": (whole + other_scale, max(6, scale + other_whole + other_scale + 1)),
        "%": (min(whole, other_whole), exact_scale),
        "pmod": (max(whole, other_whole), exact_scale),
    }.get(operator, (max(whole, other_whole) + 1, exact_scale))
    # Past 38 digits, Hive shortens the fraction, but keeps at least six places.
    kind = pa.decimal128(min(whole + scale, 38), min(scale, max(38 - whole, 6)))
    if operator == "/":
        return divide(left, right, kind)
    # DuckDB overflows instead of widening a decimal past 18 digits.
    if whole + scale > 18:
        left = cast(left, pa.decimal128(38, digits(left.type)[1]))
    return Value(f"TRY_CAST({_operation_sql(operator, left.sql, right.sql)} AS {duckdb_name(kind)})", kind)
