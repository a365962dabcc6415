"""The type that holds every value of a column. In doubt it is string, which loses nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import BadValue, Cells, Style, blanked, first_true, quote_value, refuse
from sqlkit.readers.headers import fold
from sqlkit.readers.values import convert, null_markers, numbers, times

# Spreadsheets and browsers round a longer number, and none that long is a quantity.
_QUANTITY_DIGITS = 15
_USUAL_PRECISION, _MOST_PRECISION = 18, 38
_MOST_FIELDS, _MOST_DEPTH = 200, 7
_NUMBER = r"^[-+−(]?[\d.,][\d.,'’ \x{a0}\x{202f}\x{2009}]*([eE][-+]?\d+)?[-)]?$|^(NaN|[-+]?Inf(inity)?)$"
_DATE = (
    r"^\d{1,4} ?[-/.年] ?\d\d? ?[-/.月] ?\d{1,4}"
    r"|^(\w+,? )?(\d\d?[ -][A-Za-z]{3,9}\.?|[A-Za-z]{3,9}\.? \d\d?),?[ -]\d{4}"
)
_LIST = r"^\d+,(\d\d?|\d{4,})$|^\d{4,},\d+$|^\d{1,3}(\.\d{3}){2,}$"
_DECIMAL_COMMA = r"^(0|[-+−(]\d+|\d{1,3}([.'’ \x{a0}\x{202f}\x{2009}]\d{3})+),\d+\)?$|^\d+,0\d*$"
_MANY = 20
_WIDER = {"uint8": pa.int16(), "uint16": pa.int32(), "uint32": pa.int64(), "uint64": pa.decimal128(20, 0)}


@dataclass(frozen=True)
class Guess:
    type: pa.DataType
    reason: str = ""
    """Why what looks like numbers or dates is text."""
    doubtful: bool = False
    """An option would settle it."""


def guess(content: Any, style: Style, cells: Cells, nulls: Sequence[str]) -> Guess:
    try:
        known, seen = null_markers.without_markers(
            content, pa.null(), null_markers.markers_for(pa.float64()), nulls
        )
        # NaN is a double's own value, and a marker among dates.
        dated, more = null_markers.without_markers(
            known, pa.null(), null_markers.markers_for(pa.date32()), ()
        )
        if more and _share(convert.texts_among(dated), _DATE) > 0.5:
            known = dated
        kind = _type(known, replace(style, notes=[]), cells.typed, 0)
        if "-" in seen:
            # Among numbers, it may be zero.
            null_markers.without_markers(content, kind, ["-"], nulls)
        return Guess(kind)
    except BadValue as bad:
        where = cells.place(bad.index)
        return Guess(pa.string(), str(bad.to_error(part=where[0].upper() + where[1:])), bool(bad.option))


def may_be_lists(content: Any, delimiter: str) -> bool:
    """Whether a column has values such as 1,2 or 192.168.100.200, and none that can only be a number."""
    text = convert.texts_among(content)
    text = convert.trimmed(
        text.filter(pc.or_(pc.match_substring(text, ","), pc.greater(pc.count_substring(text, "."), 1)))
    )
    if not _share(text, _LIST) or _share(text, _DECIMAL_COMMA):
        return False
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    commas = text.filter(pc.match_substring(text, ","))
    return not (delimiter == ";" and (_share(commas, r"^\d+,\d\d$") == 1 or len(commas.unique()) >= _MANY))


def _type(content: Any, style: Style, typed: bool, depth: int) -> pa.DataType:
    """`typed` says that the format tells numbers from text, as JSON does."""
    if isinstance(content, pa.Array):
        if not pa.types.is_string(content.type):
            own = _stored_type(content.type)
            convert.to_type(content, own, style)
            return own
    elif any(isinstance(value, list | dict) for value in content):
        return _nested_type(content, style, depth)
    written, stored = convert.as_text(content, pa.string() if style.workbook else pa.float64(), style)
    text = convert.trimmed(written)
    if text.null_count == len(text):
        return pa.string()
    if _share(text, r"(?i)^(true|false)$") == 1:
        return pa.bool_()
    dates = _share(text, _DATE)
    if dates > 0.5 and _share(text, r"^\d{1,3}(\.\d{3})+$") < dates:
        return _time_type(text, style)
    if typed and (stored is None or pc.any(pc.and_not(written.is_valid(), stored)).as_py()):
        return pa.string()
    return _number_type(text, style, stored) if _share(text, _NUMBER) > 0.5 else pa.string()


def _share(text: pa.Array, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(text, pattern).cast(pa.int8())).as_py() or 0)


def _time_type(text: pa.Array, style: Style) -> pa.DataType:
    refuse(pc.match_substring_regex(text, r"^\d{1,7}([.,]\d+)?$"), text, "is a number among dates.")
    moments = times.convert(text, pa.timestamp("us"), style, None)
    whole_days = pc.all(pc.equal(pc.floor_temporal(moments, unit="day"), moments)).as_py()
    zoned = pc.match_substring_regex(text, rf":.*([-+]\d|Z|UTC|GMT|[a-z]/[A-Z]|{times.ZONE_NAME})")
    if whole_days and pc.any(zoned).as_py():
        return pa.date32()
    if not style.zone:
        refuse(zoned, text, "has a time zone, which a timestamp would drop.", times.ZONE_OPTION)
    return pa.date32() if whole_days and not _share(text, ":") else pa.timestamp("us")


def _number_type(text: pa.Array, style: Style, stored: pa.Array | None) -> pa.DataType:
    written = text if stored is None else blanked(stored, text)
    refuse(pc.match_substring_regex(written, r"^[-+]?0\d"), text, "would lose its leading zero.")
    # Changes have both signs, and countries' dialling codes one.
    plus = r"^\+" if _share(written, r"^\+\d{1,4}$") == 1 else r"^\+[\d ]{7,}$"
    refuse(pc.match_substring_regex(written, plus), text, "would lose its plus sign.")
    refuse(pc.match_substring_regex(written, rf"^\d{{{_QUANTITY_DIGITS + 1},}}$"), text, "is a long id.")
    _refuse_codes(text, written, style)
    floats = pc.match_substring_regex(text, r"\d[eE]-?\d|\de\+|E\+(0|10$|\d$)|NaN|Inf")
    floating = pc.any(floats).as_py()
    kind = pa.float64() if floating else pa.decimal128(_MOST_PRECISION, 0)
    plain = pc.coalesce(numbers.respell(written, kind, style), text)
    if pc.any(pc.match_substring_regex(plain, r"[eEnN]")).as_py():
        # Codes such as 12E3 are more common than such numbers without a point or a sign.
        refuse(pc.match_substring_regex(written, r"^\d+[eE]\d+$"), text, "could be a code.")
        for spelt in plain.drop_null().unique().to_pylist():
            if spelt != "NaN" and Decimal(repr(float(spelt))) != Decimal(spelt):
                raise BadValue(
                    pc.index(plain, spelt).as_py(), f"{quote_value(spelt)} has more digits than a double."
                )
        return pa.float64()
    if style.workbook:
        plain = pa.array([v and (numbers.without_noise(v) or v) for v in plain.to_pylist()], pa.string())
    parts = pc.extract_regex(plain, r"^-?(?P<whole>\d*)\.?(?P<fraction>\d*)$")
    whole, scale = (pc.max(pc.utf8_length(parts.field(name))).as_py() for name in ("whole", "fraction"))
    if whole + scale > _MOST_PRECISION:
        longest = pc.utf8_length(plain)
        raise BadValue(
            first_true(pc.equal(longest, pc.max(longest))) or 0, "it has more digits than a decimal."
        )
    fractions = plain.filter(pc.match_substring_regex(plain, r"\.\d*[1-9]")).unique()
    if len(pc.utf8_rtrim(fractions, "0").unique()) < len(fractions):
        padded = pc.and_(pc.ends_with(plain, "0"), pc.is_in(pc.utf8_rtrim(plain, "0"), fractions))
        refuse(
            pc.and_(padded, pc.is_in(text, written.drop_null())),
            text,
            "is also written without its last zero, as versions are.",
        )
    # pandas writes whole numbers as 7.0 once one is missing.
    if (not scale or (scale == 1 and not len(fractions))) and whole <= _USUAL_PRECISION:
        return pa.int64()
    # Room for larger values in later files.
    return pa.decimal128(
        _USUAL_PRECISION if whole + scale + 2 <= _USUAL_PRECISION else _MOST_PRECISION, scale
    )


def _refuse_codes(text: pa.Array, written: pa.Array, style: Style) -> None:
    """Digits with spaces or commas between them are a number only if something proves it."""
    # Programs group thousands with a space that does not break, and amounts differ in length.
    amounts = not _share(written, " ") and len(pc.utf8_length(text).drop_null().unique()) > 2
    if not amounts and not _share(written, r"^[-−(]|[.,]\d+$"):
        spaced = pc.match_substring_regex(written, r"\d[ \x{a0}\x{202f}\x{2009}]\d")
        refuse(spaced, written, "could be a phone number or a code. If it is a number, give it such a type.")
    if not style.decimal and style.decimal_elsewhere() != "," and may_be_lists(written, ""):
        refuse(
            pc.match_substring_regex(written, _LIST),
            written,
            "could be a list, or have a decimal comma.",
            numbers.OPTION,
        )


def _nested_type(content: list[Any], style: Style, depth: int) -> pa.DataType:
    def inner(items: list[Any]) -> pa.DataType:
        with suppress(BadValue):
            return _type(items, replace(style, notes=[]), True, depth + 1)
        return pa.string()

    filled = [value for value in content if value is not None]
    shape = list if isinstance(filled[0], list) else dict
    for index, value in enumerate(content):
        if depth > _MOST_DEPTH or not isinstance(value, shape | None):
            raise BadValue(index, "no one type holds this and the column's other values.")
    if shape is list:
        return pa.list_(inner([item for value in filled for item in value]))
    keys = list({key: None for value in filled for key in value})
    named = all(re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII) for key in keys)
    if named and 0 < len(set(map(fold, keys))) == len(keys) <= _MOST_FIELDS:
        return pa.struct([(key.lower(), inner([value.get(key) for value in filled])) for key in keys])
    return pa.map_(pa.string(), inner([item for value in filled for item in value.values()]))


def _stored_type(kind: pa.DataType) -> pa.DataType:
    """Hive's type for one of Parquet's."""
    types = pa.types
    if types.is_dictionary(kind):
        return _stored_type(kind.value_type)
    if types.is_map(kind):
        return pa.map_(_stored_type(kind.key_type), _stored_type(kind.item_type))
    if types.is_struct(kind):
        return pa.struct([(field.name.lower(), _stored_type(field.type)) for field in kind])
    if types.is_nested(kind):
        return pa.list_(_stored_type(kind.value_type))
    if types.is_timestamp(kind):
        return pa.timestamp("us")
    if types.is_decimal(kind) and kind.precision <= _MOST_PRECISION:
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return pa.binary()
    if types.is_signed_integer(kind) or kind in (pa.bool_(), pa.float32(), pa.float64(), pa.date32()):
        return kind
    return _WIDER.get(str(kind), pa.string())
