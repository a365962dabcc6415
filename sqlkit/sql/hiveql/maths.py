"""Translate the numeric functions whose SQL or result type depends on their arguments."""

import pyarrow as pa

from sqlkit.sql.hiveql import operators
from sqlkit.sql.hiveql.casts import cast, digits
from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.hiveql.registry import FUNCTIONS, int_constant, register
from sqlkit.sql.hiveql.templates import call_template, coerce, helper
from sqlkit.sql.hiveql.values import BIGINT, DOUBLE, INT, STRING, Value, duckdb_name, number, text
from sqlkit.sql.types import is_number

_ZERO = number(0)

FUNCTIONS["mod"] = lambda a, b: operators.arithmetic("%", a, b)
FUNCTIONS["pmod"] = lambda a, b: operators.arithmetic("pmod", a, b)
FUNCTIONS["negative"] = operators.negative
FUNCTIONS["floor"] = lambda x: _floor_or_ceil("floor", x)
FUNCTIONS["ceil"] = FUNCTIONS["ceiling"] = lambda x: _floor_or_ceil("ceil", x)
FUNCTIONS["shiftleft"] = lambda x, bits: _shift("shiftleft", x, bits)
FUNCTIONS["shiftright"] = lambda x, bits: _shift("shiftright", x, bits)
FUNCTIONS["shiftrightunsigned"] = lambda x, bits: _shift("shiftrightunsigned", x, bits)
register("round", constants_from=1)(lambda x, places=_ZERO: _round("round", x, places))
register("bround", constants_from=1)(lambda x, places=_ZERO: _round("bround", x, places))


def _floor_or_ceil(direction: str, value: Value) -> Value:
    if pa.types.is_decimal(value.type):
        kind = pa.decimal128(min(digits(value.type)[0] + 1, 38), 0)
        return Value(f"CAST({direction}({value.sql}) AS {duckdb_name(kind)})", kind)
    return cast(Value(f"{direction}({coerce('number', value, f'{direction}()').sql})", DOUBLE), BIGINT)


def _round(name: str, value: Value, place_count: Value) -> Value:
    """Translate round(), which rounds half away from zero, or bround(), which rounds half to even."""
    places = int_constant(place_count, f"the number of places of {name}()", -18, 18)
    exact = _half_even if name == "bround" else lambda sql, places: f"round({sql}, {places})"
    if pa.types.is_integer(value.type):
        sql = f"CAST({exact(f'CAST({value.sql} AS DECIMAL(38, 0))', min(places, 0))} AS BIGINT)"
        return value if places >= 0 else cast(Value(sql, BIGINT), value.type)
    if pa.types.is_decimal(value.type):
        whole, scale = digits(value.type)
        kind = pa.decimal128(min(whole + (places < scale) + max(places, 0), 38), max(places, 0))
        wide = cast(value, pa.decimal128(38, scale)).sql
        return Value(f"TRY_CAST({exact(wide, places)} AS {duckdb_name(kind)})", kind)
    double = coerce("number", value, f"{name}()").sql
    like = f"NULL::DECIMAL(38, {places if places >= 0 else 18})"
    if name == "round":
        sql = helper("round_double", double, f"'{places}'::INT", like)
    else:
        finer = f"NULL::DECIMAL(38, {max(places + 1, 0)})"
        sql = helper("bround_double", double, f"'{places}'::INT", like, finer, _unit(places))
    return cast(Value(sql, DOUBLE), value.type if is_number(value.type) else DOUBLE)


def _half_even(decimal: str, places: int) -> str:
    """Round the SQL of a 38-digit decimal, half to even."""
    return helper("half_even", decimal, f"'{places}'::INT", _unit(places))


def _unit(places: int) -> int:
    return 10 ** max(-places, 0)


@register("trunc", constants_from=1)
def _trunc(value: Value, unit: Value = _ZERO) -> Value:
    if not is_number(value.type):
        return call_template("functions", "trunc", [value, unit])
    places = int_constant(unit, "the number of places of trunc()", -18, 18)
    if pa.types.is_floating(value.type):
        printed = f"CAST({value.sql} AS VARCHAR)"
        return cast(Value(helper("trunc_printed", printed, f"'{places}'::INT"), DOUBLE), value.type)
    scale = digits(value.type)[1]
    sql = f"trunc({cast(value, pa.decimal128(38, scale)).sql}, {places})"
    kind = pa.decimal128(38, 18) if pa.types.is_decimal(value.type) else value.type
    return Value(f"TRY_CAST({sql} AS {duckdb_name(kind)})", kind)


def _shift(name: str, value: Value, bits: Value) -> Value:
    """Translate a bit shift. Java takes the count modulo the width, and drops the bits that do not fit."""
    value, bits = coerce("bigint", value, f"{name}()"), coerce("int", bits, f"{name}()")
    kind = BIGINT if value.type == BIGINT else INT
    count = f"CAST(CAST({bits.sql} AS INT) & {kind.bit_width - 1} AS HUGEINT)"
    half = f"{2 ** (kind.bit_width - 1)}::HUGEINT"
    sql = helper(name, f"CAST({value.sql} AS HUGEINT)", count, half)
    return Value(f"CAST({sql} AS {duckdb_name(kind)})", kind)


@register("conv", constants_from=1)
def _conv(value: Value, source: Value, target: Value) -> Value:
    """Translate conv(). A negative target base means a signed result."""
    base = int_constant(source, "the first base of conv()", 2, 36)
    to = int_constant(target, "the second base of conv()", -36, 36)
    if abs(to) < 2:
        raise Refusal("the second base of conv() is from 2 to 36, or from -36 to -2")
    digit_text = coerce("text", value, "conv()").sql
    symbols = text("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:base]).sql
    powers = [f"{abs(to) ** n}::HUGEINT" for n in range(63, -1, -1) if abs(to) ** n < 2**64]
    arguments = digit_text, symbols, base, abs(to), f"[{', '.join(powers)}]"
    return Value(helper("conv_signed" if to < 0 else "conv", *arguments), STRING)
