"""Translate printf(), format_number() and the mask functions, whose layout is given by constants."""

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from sqlkit.sql.hiveql.casts import cast, digits
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.registry import int_constant, register, string_constant
from sqlkit.sql.hiveql.templates import Template, call_template, coerce, helper
from sqlkit.sql.hiveql.values import BIGINT, DOUBLE, STRING, VOID, Value, family, hive_name, number, text
from sqlkit.sql.types import is_number

_SPECIFIER = re.compile(
    r"(?s)%(?:(?P<place>[1-9]\d*)\$)?(?P<flags>[-#+ 0,(<]*)"
    r"(?P<width>\d{0,4})(?:\.(?P<precision>\d+))?(?P<kind>.?)"
)
_FLAGS = {"s": "-", "S": "-", "b": "-", "d": "-+ 0,", "f": "-+ 0,", "x": "-0", "X": "-0"}
_AFFIX = r"[^#0-9,.;'‰¤E]*"
_NUMBER_PATTERN = re.compile(rf"({_AFFIX})([#,]*[0,]*)(?:\.(?=[0#])(0*)(#*))?({_AFFIX})")
_FOUR = number(4)


@register("printf", constants_from=0)
def _printf(pattern: Value, *values: Value) -> Value:
    java, parts, end, next_position = string_constant(pattern, "the format of printf()"), [], 0, 0
    for specifier in _SPECIFIER.finditer(java):
        parts.append(text(java[end : specifier.start()]).sql)
        end = specifier.end()
        if specifier[0] in ("%%", "%n"):
            parts.append(text("%" if specifier[0] == "%%" else "\n").sql)
            continue
        next_position += not specifier["place"]
        if (position := int(specifier["place"] or next_position)) > len(values):
            raise Refusal(f"printf() has no value for {specifier[0]}")
        parts.append(_format_value(specifier, values[position - 1]))
    return Value(f"({' || '.join([*parts, text(java[end:]).sql])})", STRING)


def _format_value(specifier: re.Match[str], value: Value) -> str:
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
        raise DialectRefusal(f"{specifier[0]} in printf() has not been compared with Hive")
    context = f"{specifier[0]} in printf()"
    if pa.types.is_decimal(value.type):
        value = cast(value, DOUBLE)
    if kind == "b":
        sql = f"CAST(coalesce({coerce('boolean', value, context).sql}, FALSE) AS VARCHAR)"
    elif kind in "sS":
        sql = coerce("printed", value, context).sql
        if family(value.type).startswith("timestamp"):
            sql = helper("with_fraction", sql)
    else:
        sql = _format_numeric(kind, flags, width, 6 if precision is None else precision, value, context)
    missing = "null"[:precision]
    sql = f"coalesce({sql}, {text(missing).sql})"
    if kind in "sS" and (width or precision is not None):
        sql = helper("narrow", sql, "'printf()'")
        sql = sql if precision is None else f"left({sql}, {precision})"
    if kind in "SX":
        sql = call_template("functions", "upper", [Value(sql, STRING)]).sql
    return helper("pad_right" if "-" in flags else "pad_left", sql, width) if width else sql


def _format_numeric(kind: str, flags: str, width: int, places: int, value: Value, context: str) -> str:
    if kind == "f":
        if not pa.types.is_floating(value.type) and value.type != VOID:
            raise Refusal(f"{context} takes a double or a decimal, not {hive_name(value.type)}")
        sql = helper("fixed", cast(value, DOUBLE).sql, f"NULL::DECIMAL(38, {places})")
    else:
        value = coerce("bigint", value, context)
        sql = f"CAST({value.sql} AS VARCHAR)"
        if kind in "xX":
            sql = f"lower(hex(CAST(CAST({value.sql} AS HUGEINT) & {2**value.type.bit_width - 1} AS UBIGINT)))"
    if "," in flags:
        sql = helper("grouped", sql, r"'(\d{3})'")
    if plus := flags.strip("-0,")[:1]:
        sql = f"regexp_replace({sql}, '^[0-9I]', '{plus}\\0')"
    return helper("pad_zeros", sql, width) if "0" in flags else sql


@register("format_number", constants_from=1)
def _format_number(value: Value, layout: Value) -> Value:
    """Translate format_number(). It uses Java's DecimalFormat, which rounds half to even."""
    if not is_number(value.type):
        raise Refusal(f"format_number() takes a number, not {hive_name(value.type)}")
    java = layout.literal
    if not isinstance(java, str):
        places = int_constant(layout, "the number of places of format_number()", 0, 18)
        java = f"#,##0.{'0' * places}".rstrip(".")
    match = _NUMBER_PATTERN.fullmatch(java)
    if not match or not match[2] or match[2].endswith(",") or java.count("%") > 1:
        raise DialectRefusal(f"the pattern '{java}' of format_number() has not been compared with Hive")
    prefix, whole, required, optional, suffix = match.groups("")
    places = len(required + optional)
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
    if zeros := whole.count("0") or int(not required):
        sql = helper("pad_whole", sql, zeros) if zeros > 1 else sql
    else:
        sql = rf"regexp_replace({sql}, '^(-?)0\.', '\1.')"
    if "," in whole:
        sql = helper("grouped", sql, text(rf"(\d{{{len(whole.rpartition(',')[2])}}})").sql)
    if prefix:
        sql = helper("after_sign", sql, text(prefix).sql)
    return Value(f"({sql} || {text(suffix).sql})", STRING)


@register("mask", constants_from=1)
def _mask(value: Value, *symbols: Value) -> Value:
    return _apply_mask("mask", value, "TRUE", symbols)


def _mask_part(name: str, condition: str, value: Value, count: Value = _FOUR, *symbols: Value) -> Value:
    characters = int_constant(count, f"the count of {name}()", 0, 2**31 - 1)
    return _apply_mask(name, value, condition.replace("COUNT", str(characters)), symbols)


for _name, _condition in {
    "mask_first_n": "_n <= COUNT",
    "mask_last_n": "_n > length({s}) - COUNT",
    "mask_show_first_n": "_n > COUNT",
    "mask_show_last_n": "_n <= length({s}) - COUNT",
}.items():
    register(_name, constants_from=1)(partial(_mask_part, _name, _condition))


def _apply_mask(name: str, value: Value, condition: str, symbols: Sequence[Value]) -> Value:
    """`symbols` replace capitals, small letters, digits and the rest. -1 keeps that group as it is."""
    if pa.types.is_integer(value.type) and not symbols:
        digit_text = Value(f"CAST(abs({value.sql}) AS VARCHAR)", STRING)
        masked = _apply_mask(name, digit_text, condition, [text("X"), text("x"), text("1")])
        sql = f"CAST(sign({value.sql}) * CAST({masked.sql} AS HUGEINT) AS BIGINT)"
        return cast(Value(sql, BIGINT), value.type)
    replacements = ["'X'", "'x'", "'n'", "_letter"]
    for place, symbol in enumerate(symbols[:4]):
        if symbol.literal == -1:
            replacements[place] = "_letter"
        elif character := string_constant(symbol, f"a symbol of {name}(), unless it is -1,")[:1]:
            replacements[place] = text(character).sql
    parameters = dict.fromkeys(("s", "capital", "small", "digit", "other"), "")
    body = "@join(list_transform(string_split({s}, ''), lambda _letter, _n: CASE WHEN _letter <> '' AND "
    body += condition + " THEN @symbol(_letter, {capital}, {small}, {digit}, {other}) ELSE _letter END), '')"
    template = Template("mask", parameters, "", f"CASE WHEN {{s}} IS NOT NULL THEN {body} END")
    subject = coerce("string", value, f"{name}()").sql
    if replacements[-1] != "_letter":
        return Value(template.fill(helper("narrow", subject, f"'{name}()'"), *replacements), STRING)
    return Value(
        f"replace({template.fill(helper('doubled', subject), *replacements)}, chr(65535), '')", STRING
    )
