"""Casts, arithmetic and comparisons. The rules for the types are those of the modules above."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from sqlkit.sql.hiveql import casts
from sqlkit.sql.hiveql.casts import compared_type, digits
from sqlkit.sql.hiveql.clusters.target import Target, plain_day
from sqlkit.sql.hiveql.values import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    FLOAT,
    INT,
    STRING,
    TIMESTAMP,
    VOID,
    Value,
    family,
    in_hive,
    number,
)
from sqlkit.sql.types import is_number

_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[dDfF]?|NaN|Infinity)\s*", re.ASCII)


def cast(target: Target, value: Value, to: pa.DataType) -> Value:
    if value.type == to:
        return value
    if value.type == VOID:
        return target.null(to)
    if isinstance(value.literal, int | Decimal) and to == DOUBLE:
        return target.number(float(value.literal), to)
    if isinstance(value.literal, int) and to == BIGINT:
        return target.number(value.literal, to)
    if to in (DATE, TIMESTAMP) and (day := plain_day(value)):
        return cast(target, day, to)
    sql = None
    if pa.types.is_integer(to):
        sql = _to_integer(target, value, to)
    elif pa.types.is_decimal(to) and value.type == STRING:
        sql = target.helper("parse_decimal", value.sql, target.type(to))
    elif pa.types.is_decimal(to) and value.type == FLOAT:
        # Hive starts from the digits that it would print.
        sql = target.helper(
            "try", f"CAST({target.helper('double_text', value.sql)} AS DOUBLE)", target.type(to)
        )
    elif pa.types.is_decimal(to) and (is_number(value.type) or value.type == BOOLEAN):
        sql = target.helper("try", value.sql, target.type(to))
    elif pa.types.is_list(to) and "null" in str(value.type):
        sql = f"CAST({value.sql} AS {target.type(to)})"
    elif target.has(f"cast_{family(to)}"):
        sql = target.call(f"cast_{family(to)}", [value]).sql
    if sql is None:
        raise target.unknown(f"a cast of {in_hive(value.type)} to {in_hive(to)}")
    return Value(sql, to)


def unified(target: Target, values: Sequence[Value]) -> list[Value]:
    kind = casts.unified([Value("NULL", value.type) for value in values], "this")[0].type
    return [cast(target, value, kind) for value in values]


def arithmetic(target: Target, operator: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """`operator` is +, -, *, /, % or pmod, and `kind` the type of Hive's answer."""
    if pa.types.is_decimal(kind):
        return _of_decimals(target, operator, _as_decimal(target, left), _as_decimal(target, right), kind)
    if not pa.types.is_integer(kind):
        return Value(
            _spelt(target, operator, *(cast(target, side, kind).sql for side in (left, right))), kind
        )
    sql = _spelt(target, operator, *(cast(target, side, BIGINT).sql for side in (left, right)))
    return cast(target, Value(sql, BIGINT), kind)


def negative(target: Target, value: Value, kind: pa.DataType) -> Value:
    wide = BIGINT if pa.types.is_integer(kind) else kind
    return cast(target, Value(f"(- {cast(target, value, wide).sql})", wide), kind)


def divided(target: Target, dividend: Value, divisor: Value, kind: pa.DataType) -> Value:
    """Decimals. Spark's quotient has Hive's scale, and Trino's the greater of its operands'."""
    a, b = dividend.sql, divisor.sql
    if target.is_spark:
        return Value(f"CAST({a} / {b} AS {target.type(kind)})", kind)
    if max(dividend.type.scale, divisor.type.scale) <= kind.scale:
        sql = f"CAST({a} AS DECIMAL(38, {kind.scale})) / nullif({b}, 0)"
    elif divisor.type.scale + kind.scale < 37:
        # Rounding twice could be wrong, so the quotient is first cut one digit past Hive's last.
        unit = f"DECIMAL '{Decimal(1).scaleb(-kind.scale - 1):f}'"
        wide = f"DECIMAL(38, {max(dividend.type.scale, kind.scale + 1)})"
        sql = target.fill(
            f"(CAST({{a}} AS {wide}) - {{a}} % (nullif({{b}}, 0) * {unit})) / nullif({{b}}, 0)", a=a, b=b
        )
    else:
        raise target.unknown(f"dividing {in_hive(dividend.type)} by {in_hive(divisor.type)}")
    return Value(f"TRY_CAST({sql} AS {target.type(kind)})", kind)


def comparison(target: Target, operator: str, left: Value, right: Value) -> Value:
    for column, constant in ((left, right), (right, left)):
        # Hive reads a constant in the type of the column that it meets.
        if column.is_column and is_number(column.type) and not pa.types.is_decimal(column.type):
            given = constant.literal
            if isinstance(given, str) and operator == "=" and not _NUMBER.fullmatch(given):
                return Value("FALSE", BOOLEAN)
            if isinstance(given, str) and _is_whole(given, 18 if column.type == BIGINT else 15):
                exact = target.number(int(given), BIGINT)
                if pa.types.is_integer(column.type):
                    left, right = (exact if side is constant else side for side in (left, right))
            elif isinstance(given, str) and column.type == BIGINT and _is_whole(given, 19):
                exact = target.number(Decimal(given), pa.decimal128(19, 0))
                left, right = (exact if side is constant else side for side in (left, right))
            if isinstance(given, str | float) and column.type == FLOAT:
                left, right = cast(target, left, FLOAT), cast(target, right, FLOAT)
    may_be_nan = [_may_be_nan(left), _may_be_nan(right)]
    left, right = comparable(target, left, right)
    a, b = left.sql, right.sql
    if operator == "<=>":
        return Value(target.helper("same", a, b), BOOLEAN)
    if pa.types.is_floating(left.type) and (all if operator in ("=", "<>") else any)(may_be_nan):
        name = "equal_doubles" if operator in ("=", "<>") else "greater_double"
        sql = target.helper(name, *((b, a) if operator in ("<", ">=") else (a, b)))
        return Value(f"(NOT {sql})" if len(operator) == 2 else sql, BOOLEAN)
    return Value(f"({a} {operator} {b})", BOOLEAN)


def comparable(target: Target, left: Value, right: Value) -> tuple[Value, Value]:
    kind = compared_type(left.type, right.type)
    if VOID not in (left.type, right.type) and (pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        return left, right
    return cast(target, left, kind), cast(target, right, kind)


def between(target: Target, value: Value, low: Value, high: Value) -> Value:
    if STRING in (bounds := {low.type, high.type} - {VOID}) and len(bounds) > 1:
        above, below = comparison(target, ">=", value, low).sql, comparison(target, "<=", value, high).sql
        return Value(f"CASE {above} WHEN TRUE THEN {below} WHEN FALSE THEN FALSE END", BOOLEAN)
    kind = compared_type(compared_type(value.type, low.type), high.type)
    sides = [cast(target, side, kind) for side in (value, low, high)]
    if sides[1].literal is None and not plain_day(low):
        return Value(target.helper("between", *(side.sql for side in sides)), BOOLEAN)
    return Value("({} BETWEEN {} AND {})".format(*(side.sql for side in sides)), BOOLEAN)


def _is_whole(text: str, most_digits: int) -> bool:
    return bool(re.fullmatch(rf"[+-]?[0-9]{{1,{most_digits}}}", text))


def _may_be_nan(value: Value) -> bool:
    if value.literal is not None:
        return "NaN" in str(value.literal)
    return value.type in (STRING, FLOAT, DOUBLE)


def _spelt(target: Target, operator: str, left: str, right: str) -> str:
    if operator == "pmod":
        return target.helper("positive_remainder", left, right)
    if operator in "/%" and not target.is_spark:
        right = f"nullif({right}, 0)"
    return f"({left} {operator} {right})"


def _as_decimal(target: Target, value: Value) -> Value:
    """A constant counts with the digits that it has."""
    if value.literal is not None:
        return target.number(Decimal(value.literal), number(Decimal(value.literal)).type)
    whole, scale = digits(value.type)
    return cast(target, value, pa.decimal128(whole + scale, scale))


def _of_decimals(target: Target, operator: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    if operator == "/":
        return divided(target, left, right, kind)
    if operator == "*" and left.type.scale + right.type.scale > 37:
        raise target.unknown(f"multiplying {in_hive(left.type)} by {in_hive(right.type)}")
    sql = target.helper("try", _spelt(target, operator, left.sql, right.sql), target.type(kind))
    if operator == "*" and target.is_spark and left.type.precision + right.type.precision > 38:
        sql = target.helper("exact_product", sql, f"1e{38 - left.type.scale - right.type.scale}")
    return Value(sql, kind)


def _to_integer(target: Target, value: Value, to: pa.DataType) -> str | None:
    name = target.type(to)
    match family(value.type):
        case "string":
            return target.helper("parse_integer", value.sql, name)
        case "decimal":
            whole = target.helper("whole_decimal", value.sql)
            # Spark would drop the bits that do not fit, except from text.
            return target.helper("try", target.helper("text", whole) if target.is_spark else whole, name)
        case "float" | "double":
            first = BIGINT if to == BIGINT else INT
            half = target.number(Decimal(2 ** (first.bit_width - 1)), pa.decimal128(20, 0))
            sql = target.helper("saturate", cast(target, value, DOUBLE).sql, half.sql, target.type(first))
            return cast(target, Value(sql, first), to).sql
        case "timestamp":
            seconds = target.helper("epoch_seconds", target.helper("gregorian", value.sql))
            return cast(target, Value(seconds, BIGINT), to).sql
        case "boolean" | "tinyint" | "smallint" | "int" | "bigint":
            if value.type.bit_width > to.bit_width:
                return target.helper("wrap", value.sql, 2 ** (to.bit_width - 1), name)
            return f"CAST({value.sql} AS {name})"
    return None
