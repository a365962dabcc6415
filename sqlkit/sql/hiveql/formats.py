"""printf(), format_number() and the mask functions, which lay text out by constant arguments."""

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, digits
from sqlkit.sql.hiveql.registry import constant, named, whole_constant
from sqlkit.sql.hiveql.templates import Template, call, helper, require
from sqlkit.sql.hiveql.values import (
    BIGINT,
    DOUBLE,
    STRING,
    VOID,
    Refusal,
    Value,
    family,
    in_hive,
    number,
    text,
)
from sqlkit.sql.types import is_number

_SPECIFIER = re.compile(
    r"(?s)%(?:(?P<place>[1-9]\d*)\$)?(?P<flags>[-#+ 0,(<]*)"
    r"(?P<width>\d{0,4})(?:\.(?P<precision>\d+))?(?P<kind>.?)"
)
_FLAGS = {"s": "-", "S": "-", "b": "-", "d": "-+ 0,", "f": "-+ 0,", "x": "-0", "X": "-0"}
_AFFIX = r"[^#0-9,.;'‰¤E]*"
_NUMBER_PATTERN = re.compile(rf"({_AFFIX})([#,]*[0,]*)(?:\.(?=[0#])(0*)(#*))?({_AFFIX})")
_FOUR = number(4)


@named("printf", constants_from=0)
def _printf(pattern: Value, *values: Value) -> Value:
    java, parts, end, taken = constant(pattern, "the format of printf()"), [], 0, 0
    for found in _SPECIFIER.finditer(java):
        parts.append(text(java[end : found.start()]).sql)
        end = found.end()
        if found[0] in ("%%", "%n"):
            parts.append(text("%" if found[0] == "%%" else "\n").sql)
            continue
        taken += not found["place"]
        if (place := int(found["place"] or taken)) > len(values):
            raise Refusal(f"printf() has no value for {found[0]}")
        parts.append(_printed(found, values[place - 1]))
    return Value(f"({' || '.join([*parts, text(java[end:]).sql])})", STRING)


def _printed(specifier: re.Match[str], value: Value) -> str:
    kind, flags, width = specifier["kind"], specifier["flags"], int(specifier["width"] or 0)
    precision = int(specifier["precision"]) if specifier["precision"] else None
    if (
        kind not in _FLAGS
        or set(flags) - set(_FLAGS[kind])
        or {"-", "0"} <= set(flags)
        or {"+", " "} <= set(flags)
        or (not width and set(flags) & {"-", "0"})
        or (precision is not None and (kind not in "sSf" or (kind == "f" and precision > 18)))
    ):
        raise Refusal(f"{specifier[0]} in printf() has not been compared with Hive")
    user = f"{specifier[0]} in printf()"
    if pa.types.is_decimal(value.type):
        value = cast(value, DOUBLE)
    if kind == "b":
        sql = f"CAST(coalesce({require('boolean', value, user).sql}, FALSE) AS VARCHAR)"
    elif kind in "sS":
        sql = require("printed", value, user).sql
        if family(value.type).startswith("timestamp"):
            sql = helper("with_fraction", sql)
    else:
        sql = _printed_number(kind, flags, width, 6 if precision is None else precision, value, user)
    missing = "null"[:precision]
    sql = f"coalesce({sql}, {text(missing).sql})"
    if kind in "sS" and (width or precision is not None):
        sql = helper("narrow", sql, "'printf()'")
        sql = sql if precision is None else f"left({sql}, {precision})"
    if kind in "SX":
        sql = call("functions", "upper", [Value(sql, STRING)]).sql
    return helper("pad_right" if "-" in flags else "pad_left", sql, width) if width else sql


def _printed_number(kind: str, flags: str, width: int, places: int, value: Value, user: str) -> str:
    if kind == "f":
        if not pa.types.is_floating(value.type) and value.type != VOID:
            raise Refusal(f"{user} takes a double or a decimal, not {in_hive(value.type)}")
        sql = helper("fixed", cast(value, DOUBLE).sql, f"NULL::DECIMAL(38, {places})")
    else:
        value = require("bigint", value, user)
        sql = f"CAST({value.sql} AS VARCHAR)"
        if kind in "xX":
            sql = f"lower(hex(CAST(CAST({value.sql} AS HUGEINT) & {2**value.type.bit_width - 1} AS UBIGINT)))"
    if "," in flags:
        sql = helper("grouped", sql, r"'(\d{3})'")
    if plus := flags.strip("-0,")[:1]:
        sql = f"regexp_replace({sql}, '^[0-9I]', '{plus}\\0')"
    return helper("pad_zeros", sql, width) if "0" in flags else sql


@named("format_number", constants_from=1)
def _format_number(value: Value, given: Value) -> Value:
    """Java's DecimalFormat, which rounds a half to the even neighbour."""
    if not is_number(value.type):
        raise Refusal(f"format_number() takes a number, not {in_hive(value.type)}")
    java = given.literal
    if not isinstance(java, str):
        places = whole_constant(given, "the number of places of format_number()", 0, 18)
        java = f"#,##0.{'0' * places}".rstrip(".")
    found = _NUMBER_PATTERN.fullmatch(java)
    if not found or not found[2] or found[2].endswith(",") or java.count("%") > 1:
        raise Refusal(f"the pattern '{java}' of format_number() has not been compared with Hive")
    prefix, whole, needed, optional, suffix = found.groups("")
    places = len(needed + optional)
    if pa.types.is_floating(value.type):
        double = f"({cast(value, DOUBLE).sql} * {100 if '%' in java else 1})"
        sql = helper("format_double", double, text(f"{{:.{places}f}}").sql, places)
    else:
        scale = digits(value.type)[1]
        exact = f"({cast(value, pa.decimal128(38, scale)).sql} * {100 if '%' in java else 1})"
        sql = helper("format_exact", exact, f"'{places}'::INT", f"NULL::DECIMAL(38, {places})")
    if optional:
        sql = f"rtrim(regexp_replace({sql}, '0{{1,{len(optional)}}}$', ''), '.')"
    # A pattern with no 0 at all, such as #.##, still shows the 0 before the point.
    if zeros := whole.count("0") or int(not needed):
        sql = helper("pad_whole", sql, zeros) if zeros > 1 else sql
    else:
        sql = rf"regexp_replace({sql}, '^(-?)0\.', '\1.')"
    if "," in whole:
        sql = helper("grouped", sql, text(rf"(\d{{{len(whole.rpartition(',')[2])}}})").sql)
    if prefix:
        sql = helper("after_sign", sql, text(prefix).sql)
    return Value(f"({sql} || {text(suffix).sql})", STRING)


@named("mask", constants_from=1)
def _mask(value: Value, *symbols: Value) -> Value:
    return _masked("mask", value, "TRUE", symbols)


def _mask_part(name: str, condition: str, value: Value, count: Value = _FOUR, *symbols: Value) -> Value:
    characters = whole_constant(count, f"the count of {name}()", 0, 2**31 - 1)
    return _masked(name, value, condition.replace("COUNT", str(characters)), symbols)


for _name, _condition in {
    "mask_first_n": "_n <= COUNT",
    "mask_last_n": "_n > length({s}) - COUNT",
    "mask_show_first_n": "_n > COUNT",
    "mask_show_last_n": "_n <= length({s}) - COUNT",
}.items():
    named(_name, constants_from=1)(partial(_mask_part, _name, _condition))


def _masked(name: str, value: Value, condition: str, symbols: Sequence[Value]) -> Value:
    """`symbols` stand for capitals, small letters, digits and the rest; -1 keeps that kind as it is."""
    if pa.types.is_integer(value.type) and not symbols:
        shown = Value(f"CAST(abs({value.sql}) AS VARCHAR)", STRING)
        masked = _masked(name, shown, condition, [text("X"), text("x"), text("1")])
        sql = f"CAST(sign({value.sql}) * CAST({masked.sql} AS HUGEINT) AS BIGINT)"
        return cast(Value(sql, BIGINT), value.type)
    chosen = ["'X'", "'x'", "'n'", "_letter"]
    for place, symbol in enumerate(symbols[:4]):
        if symbol.literal == -1:
            chosen[place] = "_letter"
        elif character := constant(symbol, f"a symbol of {name}(), unless it is -1,")[:1]:
            chosen[place] = text(character).sql
    parameters = dict.fromkeys(("s", "capital", "small", "digit", "other"), "")
    body = "@join(list_transform(string_split({s}, ''), lambda _letter, _n: CASE WHEN _letter <> '' AND "
    body += condition + " THEN @symbol(_letter, {capital}, {small}, {digit}, {other}) ELSE _letter END), '')"
    form = Template("mask", parameters, "", f"CASE WHEN {{s}} IS NOT NULL THEN {body} END")
    subject = require("string", value, f"{name}()").sql
    if chosen[-1] != "_letter":
        return Value(form.fill(helper("narrow", subject, f"'{name}()'"), *chosen), STRING)
    return Value(f"replace({form.fill(helper('doubled', subject), *chosen)}, chr(65535), '')", STRING)
