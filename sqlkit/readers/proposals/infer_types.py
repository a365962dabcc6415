"""Infer a type that holds every value of a column. In doubt the type is string, which loses nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import (
    BadValue,
    Cells,
    ValueStyle,
    first_true,
    null_where,
    quote_value,
    refuse_first,
)
from sqlkit.readers.headers import normalize_name
from sqlkit.readers.values import convert, null_markers, numbers, times

# Spreadsheets and browsers round a longer number, and a number that long is an id, not a quantity.
_QUANTITY_DIGITS = 15
_USUAL_PRECISION, _MAX_PRECISION = 18, 38
_MAX_FIELDS, _MAX_DEPTH = 200, 7
_NUMBER = r"^[-+−(]?[\d.,][\d.,'’ \x{a0}\x{202f}\x{2009}]*([eE][-+]?\d+)?[-)]?$|^(NaN|[-+]?Inf(inity)?)$"
_DATE = (
    r"^\d{1,4} ?[-/.年] ?\d\d? ?[-/.月] ?\d{1,4}"
    r"|^(\w+,? )?(\d\d?[ -][A-Za-z]{3,9}\.?|[A-Za-z]{3,9}\.? \d\d?),?[ -]\d{4}"
)
_LIST = r"^\d+,(\d\d?|\d{4,})$|^\d{4,},\d+$|^\d{1,3}(\.\d{3}){2,}$"
_DECIMAL_COMMA = r"^(0|[-+−(]\d+|\d{1,3}([.'’ \x{a0}\x{202f}\x{2009}]\d{3})+),\d+\)?$|^\d+,0\d*$"
_MANY_VALUES = 20
_UNSIGNED_TYPES = {
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "uint32": pa.int64(),
    "uint64": pa.decimal128(20, 0),
}


@dataclass(frozen=True)
class TypeGuess:
    type: pa.DataType
    reason: str = ""
    """Why the column is a string although it looks like numbers or dates."""
    doubtful: bool = False
    """Whether an option, such as --decimal, could give the column a better type."""


def guess_type(content: Any, style: ValueStyle, cells: Cells, nulls: Sequence[str]) -> TypeGuess:
    try:
        cleaned, markers = null_markers.replace_markers_for_type(
            content, pa.null(), null_markers.markers_for(pa.float64()), nulls
        )
        # NaN is a valid double, but a NULL marker among dates.
        without_date_markers, date_markers = null_markers.replace_markers_for_type(
            cleaned, pa.null(), null_markers.markers_for(pa.date32()), ()
        )
        if date_markers and _matching_share(convert.text_values(without_date_markers), _DATE) > 0.5:
            cleaned = without_date_markers
        kind = _infer_type(cleaned, replace(style, notes=[]), cells.typed, 0)
        if "-" in markers:
            # Among numbers, a dash may mean zero. This raises if so.
            null_markers.replace_markers_for_type(content, kind, ["-"], nulls)
        return TypeGuess(kind)
    except BadValue as bad:
        row = cells.locate(bad.index)
        reason = str(bad.to_error(line=row.line, part=row.part))
        return TypeGuess(pa.string(), reason[0].upper() + reason[1:], bool(bad.option))


def may_be_lists(content: Any, delimiter: str) -> bool:
    """Return whether a column has values such as 1,2 or 192.168.100.200, and none that must be a number."""
    text = convert.text_values(content)
    text = convert.trim(
        text.filter(pc.or_(pc.match_substring(text, ","), pc.greater(pc.count_substring(text, "."), 1)))
    )
    if not _matching_share(text, _LIST) or _matching_share(text, _DECIMAL_COMMA):
        return False
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    commas = text.filter(pc.match_substring(text, ","))
    return not (
        delimiter == ";"
        and (_matching_share(commas, r"^\d+,\d\d$") == 1 or len(commas.unique()) >= _MANY_VALUES)
    )


def _infer_type(content: Any, style: ValueStyle, typed: bool, depth: int) -> pa.DataType:
    """Return the column's type, or raise `BadValue` with the reason why it must be a string.

    `typed` says that the format distinguishes numbers from text, as JSON does.
    """
    if isinstance(content, pa.Array):
        if not pa.types.is_string(content.type):
            kind = _hive_type_for(content.type)
            convert.to_type(content, kind, style)
            return kind
    elif any(isinstance(value, list | dict) for value in content):
        return _nested_type(content, style, depth)
    written, numeric = convert.to_text(content, pa.string() if style.workbook else pa.float64(), style)
    text = convert.trim(written)
    if text.null_count == len(text):
        return pa.string()
    if _matching_share(text, r"(?i)^(true|false)$") == 1:
        return pa.bool_()
    dates = _matching_share(text, _DATE)
    if dates > 0.5 and _matching_share(text, r"^\d{1,3}(\.\d{3})+$") < dates:
        return _time_type(text, style)
    if typed and (numeric is None or pc.any(pc.and_not(written.is_valid(), numeric)).as_py()):
        return pa.string()
    return _number_type(text, style, numeric) if _matching_share(text, _NUMBER) > 0.5 else pa.string()


def _matching_share(text: pa.Array, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(text, pattern).cast(pa.int8())).as_py() or 0)


def _time_type(text: pa.Array, style: ValueStyle) -> pa.DataType:
    refuse_first(pc.match_substring_regex(text, r"^\d{1,7}([.,]\d+)?$"), text, "is a number among dates.")
    moments = times.convert(text, pa.timestamp("us"), style, None)
    whole_days = pc.all(pc.equal(pc.floor_temporal(moments, unit="day"), moments)).as_py()
    zoned = pc.match_substring_regex(text, rf":.*([-+]\d|Z|UTC|GMT|[a-z]/[A-Z]|{times.ZONE_NAME})")
    if whole_days and pc.any(zoned).as_py():
        return pa.date32()
    if not style.zone:
        refuse_first(zoned, text, "has a time zone, which a timestamp would drop.", times.ZONE_OPTION)
    return pa.date32() if whole_days and not _matching_share(text, ":") else pa.timestamp("us")


def _number_type(text: pa.Array, style: ValueStyle, numeric: pa.Array | None) -> pa.DataType:
    written = text if numeric is None else null_where(numeric, text)
    refuse_first(pc.match_substring_regex(written, r"^[-+]?0\d"), text, "would lose its leading zero.")
    # If every value has a plus sign, they are dialling codes. A column of changes would have both signs.
    plus = r"^\+" if _matching_share(written, r"^\+\d{1,4}$") == 1 else r"^\+[\d ]{7,}$"
    refuse_first(pc.match_substring_regex(written, plus), text, "would lose its plus sign.")
    refuse_first(
        pc.match_substring_regex(written, rf"^\d{{{_QUANTITY_DIGITS + 1},}}$"), text, "is a long id."
    )
    _refuse_codes(text, written, style)
    floats = pc.match_substring_regex(text, r"\d[eE]-?\d|\de\+|E\+(0|10$|\d$)|NaN|Inf")
    floating = pc.any(floats).as_py()
    kind = pa.float64() if floating else pa.decimal128(_MAX_PRECISION, 0)
    plain = pc.coalesce(numbers.normalize(written, kind, style), text)
    if pc.any(pc.match_substring_regex(plain, r"[eEnN]")).as_py():
        # Codes such as 12E3 are more common than such numbers without a point or a sign.
        refuse_first(pc.match_substring_regex(written, r"^\d+[eE]\d+$"), text, "could be a code.")
        for number in plain.drop_null().unique().to_pylist():
            if number != "NaN" and Decimal(repr(float(number))) != Decimal(number):
                raise BadValue(
                    pc.index(plain, number).as_py(), f"{quote_value(number)} has more digits than a double."
                )
        return pa.float64()
    if style.workbook:
        plain = pa.array([v and (numbers.remove_float_noise(v) or v) for v in plain.to_pylist()], pa.string())
    parts = pc.extract_regex(plain, r"^-?(?P<whole>\d*)\.?(?P<fraction>\d*)$")
    whole, scale = (pc.max(pc.utf8_length(parts.field(name))).as_py() for name in ("whole", "fraction"))
    if whole + scale > _MAX_PRECISION:
        longest = pc.utf8_length(plain)
        raise BadValue(
            first_true(pc.equal(longest, pc.max(longest))) or 0, "it has more digits than a decimal."
        )
    fractions = plain.filter(pc.match_substring_regex(plain, r"\.\d*[1-9]")).unique()
    if len(pc.utf8_rtrim(fractions, "0").unique()) < len(fractions):
        padded = pc.and_(pc.ends_with(plain, "0"), pc.is_in(pc.utf8_rtrim(plain, "0"), fractions))
        refuse_first(
            pc.and_(padded, pc.is_in(text, written.drop_null())),
            text,
            "is also written without its last zero, as versions are.",
        )
    # pandas writes whole numbers as 7.0 once one is missing.
    if (not scale or (scale == 1 and not len(fractions))) and whole <= _USUAL_PRECISION:
        return pa.int64()
    # Room for larger values in later files.
    return pa.decimal128(_USUAL_PRECISION if whole + scale + 2 <= _USUAL_PRECISION else _MAX_PRECISION, scale)


def _refuse_codes(text: pa.Array, written: pa.Array, style: ValueStyle) -> None:
    """Refuse digits with spaces or commas between them, unless something proves that they are numbers."""
    # Programs group thousands with a non-breaking space, and amounts differ in length.
    amounts = not _matching_share(written, " ") and len(pc.utf8_length(text).drop_null().unique()) > 2
    if not amounts and not _matching_share(written, r"^[-−(]|[.,]\d+$"):
        spaced = pc.match_substring_regex(written, r"\d[ \x{a0}\x{202f}\x{2009}]\d")
        refuse_first(
            spaced, written, "could be a phone number or a code. If it is a number, give it such a type."
        )
    if not style.decimal and style.decimal_elsewhere() != "," and may_be_lists(written, ""):
        refuse_first(
            pc.match_substring_regex(written, _LIST),
            written,
            "could be a list, or have a decimal comma.",
            numbers.OPTION,
        )


def _nested_type(content: list[Any], style: ValueStyle, depth: int) -> pa.DataType:
    def inner(items: list[Any]) -> pa.DataType:
        with suppress(BadValue):
            return _infer_type(items, replace(style, notes=[]), True, depth + 1)
        return pa.string()

    filled = [value for value in content if value is not None]
    shape = list if isinstance(filled[0], list) else dict
    for index, value in enumerate(content):
        if depth > _MAX_DEPTH or not isinstance(value, shape | None):
            raise BadValue(index, "no one type holds this and the column's other values.")
    if shape is list:
        return pa.list_(inner([item for value in filled for item in value]))
    keys = list({key: None for value in filled for key in value})
    named = all(re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII) for key in keys)
    if named and 0 < len(set(map(normalize_name, keys))) == len(keys) <= _MAX_FIELDS:
        return pa.struct([(key.lower(), inner([value.get(key) for value in filled])) for key in keys])
    return pa.map_(pa.string(), inner([item for value in filled for item in value.values()]))


def _hive_type_for(kind: pa.DataType) -> pa.DataType:
    """Return the Hive type for a type of a Parquet file."""
    types = pa.types
    if types.is_dictionary(kind):
        return _hive_type_for(kind.value_type)
    if types.is_map(kind):
        return pa.map_(_hive_type_for(kind.key_type), _hive_type_for(kind.item_type))
    if types.is_struct(kind):
        return pa.struct([(field.name.lower(), _hive_type_for(field.type)) for field in kind])
    if types.is_nested(kind):
        return pa.list_(_hive_type_for(kind.value_type))
    if types.is_timestamp(kind):
        return pa.timestamp("us")
    if types.is_decimal(kind) and kind.precision <= _MAX_PRECISION:
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return pa.binary()
    if types.is_signed_integer(kind) or kind in (pa.bool_(), pa.float32(), pa.float64(), pa.date32()):
        return kind
    return _UNSIGNED_TYPES.get(str(kind), pa.string())
