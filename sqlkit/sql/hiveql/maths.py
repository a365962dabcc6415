"""The functions of numbers whose SQL or whose type depends on their arguments."""

import pyarrow as pa

from sqlkit.sql.hiveql import operators
from sqlkit.sql.hiveql.casts import cast, digits
from sqlkit.sql.hiveql.registry import FUNCTIONS, named, whole_constant
from sqlkit.sql.hiveql.templates import call, helper, require
from sqlkit.sql.hiveql.values import (
    BIGINT,
    DOUBLE,
    INT,
    STRING,
    Refusal,
    Value,
    in_duckdb,
    number,
    text,
)
from sqlkit.sql.types import is_number

_ZERO = number(0)

FUNCTIONS["mod"] = lambda a, b: operators.arithmetic("%", a, b)
FUNCTIONS["pmod"] = lambda a, b: operators.arithmetic("pmod", a, b)
FUNCTIONS["negative"] = operators.negative
FUNCTIONS["floor"] = lambda x: _whole("floor", x)
FUNCTIONS["ceil"] = FUNCTIONS["ceiling"] = lambda x: _whole("ceil", x)
FUNCTIONS["shiftleft"] = lambda x, bits: _shifted("shiftleft", x, bits)
FUNCTIONS["shiftright"] = lambda x, bits: _shifted("shiftright", x, bits)
FUNCTIONS["shiftrightunsigned"] = lambda x, bits: _shifted("shiftrightunsigned", x, bits)
named("round", constants_from=1)(lambda x, places=_ZERO: _rounded("round", x, places))
named("bround", constants_from=1)(lambda x, places=_ZERO: _rounded("bround", x, places))


def _whole(direction: str, value: Value) -> Value:
    if pa.types.is_decimal(value.type):
        kind = pa.decimal128(min(digits(value.type)[0] + 1, 38), 0)
        return Value(f"CAST({direction}({value.sql}) AS {in_duckdb(kind)})", kind)
    return cast(Value(f"{direction}({require('number', value, f'{direction}()').sql})", DOUBLE), BIGINT)


def _rounded(name: str, value: Value, given: Value) -> Value:
    """A half goes away from zero in round(), and to the even neighbour in bround()."""
    places = whole_constant(given, f"the number of places of {name}()", -18, 18)
    exact = half_even if name == "bround" else lambda sql, places: f"round({sql}, {places})"
    if pa.types.is_integer(value.type):
        sql = f"CAST({exact(f'CAST({value.sql} AS DECIMAL(38, 0))', min(places, 0))} AS BIGINT)"
        return value if places >= 0 else cast(Value(sql, BIGINT), value.type)
    if pa.types.is_decimal(value.type):
        whole, scale = digits(value.type)
        kind = pa.decimal128(min(whole + (places < scale) + max(places, 0), 38), max(places, 0))
        wide = cast(value, pa.decimal128(38, scale)).sql
        return Value(f"TRY_CAST({exact(wide, places)} AS {in_duckdb(kind)})", kind)
    double = require("number", value, f"{name}()").sql
    like = f"NULL::DECIMAL(38, {places if places >= 0 else 18})"
    if name == "round":
        sql = helper("round_double", double, f"'{places}'::INT", like)
    else:
        finer = f"NULL::DECIMAL(38, {max(places + 1, 0)})"
        sql = helper("bround_double", double, f"'{places}'::INT", like, finer, _unit(places))
    return cast(Value(sql, DOUBLE), value.type if is_number(value.type) else DOUBLE)


def half_even(decimal: str, places: int) -> str:
    """The SQL of a decimal of 38 digits, rounded."""
    return helper("half_even", decimal, f"'{places}'::INT", _unit(places))


def _unit(places: int) -> int:
    return 10 ** max(-places, 0)


@named("trunc", constants_from=1)
def _trunc(value: Value, given: Value = _ZERO) -> Value:
    if not is_number(value.type):
        return call("functions", "trunc", [value, given])
    places = whole_constant(given, "the number of places of trunc()", -18, 18)
    if pa.types.is_floating(value.type):
        printed = f"CAST({value.sql} AS VARCHAR)"
        return cast(Value(helper("trunc_printed", printed, f"'{places}'::INT"), DOUBLE), value.type)
    scale = digits(value.type)[1]
    sql = f"trunc({cast(value, pa.decimal128(38, scale)).sql}, {places})"
    kind = pa.decimal128(38, 18) if pa.types.is_decimal(value.type) else value.type
    return Value(f"TRY_CAST({sql} AS {in_duckdb(kind)})", kind)


def _shifted(name: str, value: Value, bits: Value) -> Value:
    """Java takes the count of bits modulo the width, and drops the bits that do not fit."""
    value, bits = require("bigint", value, f"{name}()"), require("int", bits, f"{name}()")
    kind = BIGINT if value.type == BIGINT else INT
    count = f"CAST(CAST({bits.sql} AS INT) & {kind.bit_width - 1} AS HUGEINT)"
    half = f"{2 ** (kind.bit_width - 1)}::HUGEINT"
    sql = helper(name, f"CAST({value.sql} AS HUGEINT)", count, half)
    return Value(f"CAST({sql} AS {in_duckdb(kind)})", kind)


@named("conv", constants_from=1)
def _conv(value: Value, source: Value, target: Value) -> Value:
    """A negative target base asks for a signed result."""
    base = whole_constant(source, "the first base of conv()", 2, 36)
    to = whole_constant(target, "the second base of conv()", -36, 36)
    if abs(to) < 2:
        raise Refusal("the second base of conv() is from 2 to 36, or from -36 to -2")
    given = require("text", value, "conv()").sql
    symbols = text("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:base]).sql
    powers = [f"{abs(to) ** n}::HUGEINT" for n in range(63, -1, -1) if abs(to) ** n < 2**64]
    arguments = given, symbols, base, abs(to), f"[{', '.join(powers)}]"
    return Value(helper("conv_signed" if to < 0 else "conv", *arguments), STRING)
