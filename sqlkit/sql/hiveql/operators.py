"""Arithmetic and comparisons, with Hive's conversions and result types."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, compared_type, digits, wider, wrapped
from sqlkit.sql.hiveql.templates import helper, require
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOAT,
    STRING,
    VOID,
    Refusal,
    Value,
    in_duckdb,
    in_hive,
    number,
)
from sqlkit.sql.types import is_number

_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[dDfF]?|NaN|Infinity)\s*", re.ASCII)


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    """`operator` is +, -, *, /, % or pmod."""
    kind = wider(_numeric(left, operator), _numeric(right, operator))
    if pa.types.is_decimal(kind):
        return _of_decimals(operator, _narrowed(left), _narrowed(right))
    if operator == "/":
        return Value(f"({cast(left, DOUBLE).sql} / nullif({cast(right, DOUBLE).sql}, 0))", DOUBLE)
    if not pa.types.is_integer(kind):
        return Value(_spelt(operator, cast(left, kind).sql, cast(right, kind).sql), kind)
    sql = _spelt(operator, cast(left, BIGINT).sql, cast(right, BIGINT).sql)
    return Value(sql if kind == BIGINT else wrapped(sql, kind), kind)


def negative(value: Value) -> Value:
    value = cast(value, _numeric(value, "-"))
    if isinstance(value.literal, Decimal):
        return number(value.literal.copy_negate(), value.type)
    if isinstance(value.literal, int | float):
        return number(-value.literal, value.type)
    if pa.types.is_integer(value.type) and value.type != BIGINT:
        return Value(wrapped(f"(-{cast(value, BIGINT).sql})", value.type), value.type)
    return Value(f"(-{value.sql})", value.type)


def of_integers(operator: str, left: Value, right: Value) -> Value:
    """`operator` is DIV, &, | or ^."""
    left, right = (require("bigint", value, operator) for value in (left, right))
    kind = BIGINT if operator == "DIV" else wider(left.type, right.type)
    a, b = cast(left, kind).sql, cast(right, kind).sql
    spelt = {"DIV": f"({a} // {b})", "^": f"xor({a}, {b})"}
    return Value(spelt.get(operator, f"({a} {operator} {b})"), kind)


def comparison(operator: str, left: Value, right: Value) -> Value:
    if operator == "IS NOT DISTINCT FROM" and _mixes_text(left, right):
        raise Refusal("<=> of a string and another type has not been compared with Hive: cast one of them")
    for column, constant in ((left, right), (right, left)):
        # Hive reads a constant in the type of the column that it meets.
        if column.is_column and is_number(column.type) and not pa.types.is_decimal(column.type):
            given = constant.literal
            if isinstance(given, str) and operator == "=" and not _NUMBER.fullmatch(given):
                return Value("FALSE", BOOLEAN)
            if isinstance(given, str) and column.type == BIGINT and re.fullmatch(r"[+-]?[0-9]{1,19}", given):
                left, right = (number(int(given)) if side is constant else side for side in (left, right))
            elif isinstance(given, str | float) and column.type == FLOAT:
                left, right = cast(left, FLOAT), cast(right, FLOAT)
    left, right = comparable(left, right)
    return Value(f"({left.sql} {operator} {right.sql})", BOOLEAN)


def comparable(left: Value, right: Value) -> tuple[Value, Value]:
    kind = compared_type(left.type, right.type)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return left, right
    return cast(left, kind), cast(right, kind)


def between(value: Value, low: Value, high: Value) -> Value:
    if _mixes_text(low, high):
        above, below = comparison(">=", value, low).sql, comparison("<=", value, high).sql
        return Value(f"CASE {above} WHEN TRUE THEN {below} WHEN FALSE THEN FALSE END", BOOLEAN)
    kind = compared_type(compared_type(value.type, low.type), high.type)
    sides = [cast(side, kind) for side in (value, low, high)]
    if sides[1].literal is None:
        return Value(helper("between", *(side.sql for side in sides)), BOOLEAN)
    return Value("({} BETWEEN {} AND {})".format(*(side.sql for side in sides)), BOOLEAN)


def among_tuples(values: Sequence[Value], tuples: Sequence[Sequence[Value]]) -> Value:
    """`(a, b) IN (…)` compares structs, so a NULL equals a NULL."""
    for other in tuples:
        if len(other) != len(values):
            raise Refusal(f"each tuple after IN must have {len(values)} values")
        for value, member in zip(values, other, strict=True):
            if (
                value.type != member.type
                or value.declared != member.declared
                or pa.types.is_nested(value.type)
            ):
                raise Refusal(
                    f"in a tuple, Hive 2.3 finds no {value.declared or in_hive(value.type)} equal to "
                    f"{member.declared or in_hive(member.type)}: cast one of them"
                )
    own, *others = (f"row({', '.join(each.sql for each in row)})" for row in (values, *tuples))
    return Value(f"list_contains([{', '.join(others)}], {own})", BOOLEAN)


def divided(dividend: Value, divisor: Value, kind: pa.DataType) -> Value:
    """Exactly, as a decimal of that type."""
    shift = kind.scale - digits(dividend.type)[1] + digits(divisor.type)[1]
    a, b = (
        helper("unscaled", value.sql) + (f" * {10**power}" if power > 0 else "")
        for value, power in ((dividend, shift), (divisor, -shift))
    )
    unit = number(Decimal(1).scaleb(-kind.scale)).sql
    return Value(f"TRY_CAST({helper('quotient', f'({a})', f'({b})')} * {unit} AS {in_duckdb(kind)})", kind)


def _mixes_text(left: Value, right: Value) -> bool:
    kinds = {left.type, right.type} - {VOID}
    return STRING in kinds and len(kinds) > 1


def _numeric(value: Value, operator: str) -> pa.DataType:
    if value.type in (STRING, VOID):
        return DOUBLE
    if not is_number(value.type):
        raise Refusal(f"{operator} takes numbers here, not {in_hive(value.type)}")
    return value.type


def _narrowed(value: Value) -> Value:
    """A constant counts with the digits that it has."""
    return number(Decimal(value.literal)) if value.literal is not None else value


def _spelt(operator: str, left: str, right: str) -> str:
    if operator == "pmod":
        return helper("positive_remainder", left, right)
    return f"({left} % nullif({right}, 0))" if operator == "%" else f"({left} {operator} {right})"


def _of_decimals(operator: str, left: Value, right: Value) -> Value:
    (whole, scale), (other_whole, other_scale) = digits(left.type), digits(right.type)
    exact_scale = scale + other_scale if operator == "*" else max(scale, other_scale)
    whole, scale = {
        "*": (whole + other_whole + 1, exact_scale),
        "/": (whole + other_scale, max(6, scale + other_whole + other_scale + 1)),
        "%": (min(whole, other_whole), exact_scale),
        "pmod": (max(whole, other_whole), exact_scale),
    }.get(operator, (max(whole, other_whole) + 1, exact_scale))
    # Past 38 digits the fraction gives way, down to six places.
    kind = pa.decimal128(min(whole + scale, 38), min(scale, max(38 - whole, 6)))
    if operator == "/":
        return divided(left, right, kind)
    # DuckDB would rather overflow than go from 18 digits to more.
    if whole + scale > 18:
        left = cast(left, pa.decimal128(38, digits(left.type)[1]))
    return Value(f"TRY_CAST({_spelt(operator, left.sql, right.sql)} AS {in_duckdb(kind)})", kind)
