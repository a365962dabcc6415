"""Generate casts, arithmetic and comparisons. The result types come from the DuckDB translator."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from sqlkit.sql.hiveql import casts
from sqlkit.sql.hiveql.casts import compared_type, digits
from sqlkit.sql.hiveql.clusters.target import TargetEngine, date_literal
from sqlkit.sql.hiveql.operators import JAVA_NUMBER, mixes_text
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
    hive_name,
    number,
)
from sqlkit.sql.types import is_number


def cast(target: TargetEngine, value: Value, to: pa.DataType) -> Value:
    if value.type == to:
        return value
    if value.type == VOID:
        return target.null(to)
    if isinstance(value.literal, int | Decimal) and to == DOUBLE:
        return target.number(float(value.literal), to)
    if isinstance(value.literal, int) and to == BIGINT:
        return target.number(value.literal, to)
    if to in (DATE, TIMESTAMP) and (day := date_literal(value)):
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
        raise target.refusal(f"a cast of {hive_name(value.type)} to {hive_name(to)}")
    return Value(sql, to)


def unify(target: TargetEngine, values: Sequence[Value]) -> list[Value]:
    kind = casts.unify([Value("NULL", value.type) for value in values], "this")[0].type
    return [cast(target, value, kind) for value in values]


def arithmetic(target: TargetEngine, operator: str, left: Value, right: Value, kind: pa.DataType) -> Value:
    """Generate +, -, *, /, % or pmod. `kind` is the type of Hive's result."""
    if pa.types.is_decimal(kind):
        return _decimal_arithmetic(
            target, operator, _as_decimal(target, left), _as_decimal(target, right), kind
        )
    if not pa.types.is_integer(kind):
        return Value(
            _operation_sql(target, operator, *(cast(target, side, kind).sql for side in (left, right))), kind
        )
    sql = _operation_sql(target, operator, *(cast(target, side, BIGINT).sql for side in (left, right)))
    return cast(target, Value(sql, BIGINT), kind)


def negative(target: TargetEngine, value: Value, kind: pa.DataType) -> Value:
    wide = BIGINT if pa.types.is_integer(kind) else kind
    return cast(target, Value(f"(- {cast(target, value, wide).sql})", wide), kind)


def divide(target: TargetEngine, dividend: Value, divisor: Value, kind: pa.DataType) -> Value:
    """Divide decimals. Spark's quotient has Hive's scale; Trino's has its operands' larger scale."""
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
        raise target.refusal(f"dividing {hive_name(dividend.type)} by {hive_name(divisor.type)}")
    return Value(f"TRY_CAST({sql} AS {target.type(kind)})", kind)


def comparison(target: TargetEngine, operator: str, left: Value, right: Value) -> Value:
    for column, constant in ((left, right), (right, left)):
        # Hive converts a constant to the type of the column that it is compared with.
        if column.is_column and is_number(column.type) and not pa.types.is_decimal(column.type):
            literal = constant.literal
            if isinstance(literal, str) and operator == "=" and not JAVA_NUMBER.fullmatch(literal):
                return Value("FALSE", BOOLEAN)
            if isinstance(literal, str) and _is_integer_text(literal, 18 if column.type == BIGINT else 15):
                exact = target.number(int(literal), BIGINT)
                if pa.types.is_integer(column.type):
                    left, right = (exact if side is constant else side for side in (left, right))
            elif isinstance(literal, str) and column.type == BIGINT and _is_integer_text(literal, 19):
                exact = target.number(Decimal(literal), pa.decimal128(19, 0))
                left, right = (exact if side is constant else side for side in (left, right))
            if isinstance(literal, str | float) and column.type == FLOAT:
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


def comparable(target: TargetEngine, left: Value, right: Value) -> tuple[Value, Value]:
    kind = compared_type(left.type, right.type)
    if VOID not in (left.type, right.type) and (pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        return left, right
    return cast(target, left, kind), cast(target, right, kind)


def between(target: TargetEngine, value: Value, low: Value, high: Value) -> Value:
    if mixes_text(low, high):
        above, below = comparison(target, ">=", value, low).sql, comparison(target, "<=", value, high).sql
        return Value(f"CASE {above} WHEN TRUE THEN {below} WHEN FALSE THEN FALSE END", BOOLEAN)
    kind = compared_type(compared_type(value.type, low.type), high.type)
    sides = [cast(target, side, kind) for side in (value, low, high)]
    if sides[1].literal is None and not date_literal(low):
        return Value(target.helper("between", *(side.sql for side in sides)), BOOLEAN)
    return Value("({} BETWEEN {} AND {})".format(*(side.sql for side in sides)), BOOLEAN)


def _is_integer_text(text: str, max_digits: int) -> bool:
    return bool(re.fullmatch(rf"[+-]?[0-9]{{1,{max_digits}}}", text))


def _may_be_nan(value: Value) -> bool:
    if value.literal is not None:
        return "NaN" in str(value.literal)
    return value.type in (STRING, FLOAT, DOUBLE)


def _operation_sql(target: TargetEngine, operator: str, left: str, right: str) -> str:
    if operator == "pmod":
        return target.helper("positive_remainder", left, right)
    if operator in "/%" and not target.is_spark:
        right = f"nullif({right}, 0)"
    return f"({left} {operator} {right})"


def _as_decimal(target: TargetEngine, value: Value) -> Value:
    """Cast a value to a decimal. A constant gets just the digits that it has."""
    if value.literal is not None:
        return target.number(Decimal(value.literal), number(Decimal(value.literal)).type)
    whole, scale = digits(value.type)
    return cast(target, value, pa.decimal128(whole + scale, scale))


def _decimal_arithmetic(
    target: TargetEngine, operator: str, left: Value, right: Value, kind: pa.DataType
) -> Value:
    if operator == "/":
        return divide(target, left, right, kind)
    if operator == "*" and left.type.scale + right.type.scale > 37:
        raise target.refusal(f"multiplying {hive_name(left.type)} by {hive_name(right.type)}")
    sql = target.helper("try", _operation_sql(target, operator, left.sql, right.sql), target.type(kind))
    if operator == "*" and target.is_spark and left.type.precision + right.type.precision > 38:
        sql = target.helper("exact_product", sql, f"1e{38 - left.type.scale - right.type.scale}")
    return Value(sql, kind)


def _to_integer(target: TargetEngine, value: Value, to: pa.DataType) -> str | None:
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
