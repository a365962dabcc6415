"""Convert a column's two types to a common type, in which equal values are equal on every engine."""

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.rewriting.for_hive import lossless_cast
from sqlkit.sql.types import is_number, sql_type

_MAX_DIGITS = 38
_DIGITS_OF_BIGINT = 19
_NANOSECONDS = pa.timestamp("ns")
_FLOAT_PATTERN = r"^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?|NaN|Infinity)$"
_TIMESTAMP_PATTERN = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}( ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,%d}0*)?)?$"
)


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """Return the type in which values of both types can be compared, or None if there is none."""
    if one == other:
        return one
    if types.is_nested(one) or types.is_nested(other):
        return _common_nested(one, other)
    if types.is_string(one) or types.is_string(other):
        typed = other if types.is_string(one) else one
        if types.is_integer(typed) or types.is_decimal(typed):
            return pa.decimal128(_MAX_DIGITS, _digits(typed)[1])
        if _is_date_or_timestamp(typed):
            return _finest_timestamp(typed)
        return typed if types.is_floating(typed) or types.is_boolean(typed) else None
    if _is_date_or_timestamp(one) and _is_date_or_timestamp(other):
        return _finest_timestamp(one, other)
    if all(types.is_integer(kind) or types.is_boolean(kind) for kind in (one, other)):
        return pa.int64()
    if not (is_number(one) and is_number(other)):
        return None
    if floats := [kind for kind in (one, other) if types.is_floating(kind)]:
        # The float 0.1 differs from the double 0.1, but the double rounds to the float. So use the narrower.
        return min(floats, key=lambda kind: kind.bit_width)
    whole, scale = map(max, _digits(one), _digits(other))
    return pa.decimal128(min(whole + scale, _MAX_DIGITS), scale)


def convert(value: exp.Expr, kind: pa.DataType, common: pa.DataType, depth: int = 0) -> exp.Expr:
    """Convert `value` to the common type. It becomes NULL if it does not fit exactly.

    A nested value needs an engine with the capability `converts_nested_values`.
    """
    if types.is_nested(kind):
        return _convert_nested(value, kind, common, depth)
    if types.is_string(kind):
        return build.text(value) if kind == common else _parse_text(value, common)
    if types.is_floating(common):
        if not types.is_floating(kind):
            # Converted through text, a number becomes the same float on every engine.
            nearest = _try_cast(lossless_cast(value, kind, exp.DType.TEXT), common)
            exact = _try_cast(nearest, pa.int64()).eq(value)
            value = build.when(exact, nearest) if types.is_integer(kind) else nearest
        elif kind != common:
            value = _try_cast(value, common)
        # Engines disagree on whether -0.0 is 0.0.
        return build.when(exp.Abs(this=value.copy()).eq(0), _cast(build.literal(0), common), value)
    if kind == common:
        return value
    return _try_cast(value, common) if may_not_fit(kind, common) else _cast(value, common)


def may_not_fit(kind: pa.DataType, common: pa.DataType) -> bool:
    """Return whether some value of `kind` cannot be converted exactly to `common`."""
    if kind == common or types.is_nested(kind):
        return False
    if types.is_decimal(common) and not types.is_string(kind):
        return _digits(kind)[0] > _digits(common)[0]
    return bool(types.is_string(kind) or types.is_floating(common) or common == _NANOSECONDS)


def has_inner_map(kind: pa.DataType) -> bool:
    return any(types.is_map(inner) or has_inner_map(inner) for inner in _inner_types(kind))


def _inner_types(kind: pa.DataType) -> list[pa.DataType]:
    if types.is_map(kind):
        return [kind.key_type, kind.item_type]
    return [kind.field(place).type for place in range(kind.num_fields)]


def _common_nested(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    if one.id != other.id:
        return None
    other_types = _inner_types(other)
    if types.is_struct(one):
        by_name = {field.name.lower(): field.type for field in other}
        if by_name.keys() != {field.name.lower() for field in one}:
            return None
        other_types = [by_name[field.name.lower()] for field in one]
    inner = [common_type(*pair) for pair in zip(_inner_types(one), other_types, strict=True)]
    if any(kind is None for kind in inner):
        return None
    if types.is_struct(one):
        return pa.struct(zip((field.name for field in one), inner, strict=True))
    return pa.map_(*inner) if types.is_map(one) else pa.list_(*inner)


def _convert_nested(value: exp.Expr, kind: pa.DataType, common: pa.DataType, depth: int) -> exp.Expr:
    """Rebuild a nested value from converted parts. A map becomes its sorted entries, as it has no order."""

    def convert_part(part: exp.Expr, part_type: pa.DataType, shared: pa.DataType) -> exp.Expr:
        new = convert(part, part_type, shared, depth + 1)
        if types.is_nested(part_type):
            return new
        unconverted = (
            unconverted_text(part, part_type, new)
            if may_not_fit(part_type, shared)
            else build.text(exp.null())
        )
        return exp.array(build.text(new), unconverted)

    def field(part: exp.Expr, name: str) -> exp.Expr:
        return build.call("struct_extract", part, build.literal(name))

    if types.is_struct(kind):
        field_types = {each.name.lower(): each.type for each in kind}
        parts = (
            convert_part(field(value, each.name), field_types[each.name.lower()], each.type)
            for each in common
        )
        return build.when(value.is_(exp.null()).not_(), build.call("row", *parts))
    item = build.column(f"sqlkit_item{depth}")
    if types.is_list(kind):
        each_item = build.lambda_function([item], convert_part(item, kind.value_type, common.value_type))
        return build.call("list_transform", value, each_item)
    key = convert_part(field(item, "key"), kind.key_type, common.key_type)
    entry = build.call("row", key, convert_part(field(item, "value"), kind.item_type, common.item_type))
    entries = build.call(
        "list_transform", build.call("map_entries", value), build.lambda_function([item], entry)
    )
    return build.call("list_sort", entries)


def unconverted_text(value: exp.Expr, kind: pa.DataType, new: exp.Expr) -> exp.Expr:
    """Select the text of a value whose conversion to `new` gave NULL, so that it is not taken for NULL."""
    return build.when(exp.paren(new).is_(exp.null()), lossless_cast(value, kind, exp.DType.TEXT))


def _parse_text(text: exp.Expr, common: pa.DataType) -> exp.Expr:
    """Cast only text that is an exact value. Each engine rounds, or rolls over a wrong day, differently."""
    if types.is_boolean(common):
        lower = exp.Lower(this=text.copy())
        return build.when(build.is_in(lower.copy(), ["true", "false"]), lower.eq(build.literal("true")))
    value = _try_cast(text, common)
    if types.is_floating(common):
        return build.when(_matches(text, _FLOAT_PATTERN), convert(value, common, common))
    if types.is_decimal(common):
        whole, scale = _digits(common)
        fits = _matches(text, f"^[+-]?0*[0-9]{{0,{whole}}}([.][0-9]{{0,{scale}}}0*)?$")
        return build.when(fits.and_(_matches(text, "[0-9]")), value)
    days = [
        exp.Substring(this=each, start=build.literal(1), length=build.literal(10))
        for each in (text.copy(), build.text(value))
    ]
    pattern = _TIMESTAMP_PATTERN % (9 if common == _NANOSECONDS else 6)
    return build.when(_matches(text, pattern).and_(days[0].eq(days[1])), value)


def _matches(text: exp.Expr, pattern: str) -> exp.Condition:
    return exp.RegexpLike(this=text.copy(), expression=build.literal(pattern))


def _is_date_or_timestamp(kind: pa.DataType) -> bool:
    return bool(types.is_date(kind) or types.is_timestamp(kind))


def _finest_timestamp(*kinds: pa.DataType) -> pa.DataType:
    return _NANOSECONDS if _NANOSECONDS in kinds else pa.timestamp("us")


def _digits(kind: pa.DataType) -> tuple[int, int]:
    """Return the number of digits before the decimal point, and after it."""
    return (kind.precision - kind.scale, kind.scale) if types.is_decimal(kind) else (_DIGITS_OF_BIGINT, 0)


def _cast(value: exp.Expr, kind: pa.DataType) -> exp.Expr:
    return exp.Cast(this=value.copy(), to=sql_type(kind))


def _try_cast(value: exp.Expr, kind: pa.DataType) -> exp.Expr:
    return exp.TryCast(this=value.copy(), to=sql_type(kind))
