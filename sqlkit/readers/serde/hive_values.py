"""Bytes as values of a primitive type, by Hive's rules, which are mostly Java's.

Arrow converts the plain spellings. Each other text is first respelt plainly, or found bad, in Python.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project.redaction import redact_value
from sqlkit.readers.serde.read_warnings import Place, ReadWarning
from sqlkit.sql.types import length_of

_JAVA_SPACE = bytes(range(33))
_WHOLE = re.compile(rb"([+-]?)0*([0-9]{0,19})(?:\.[0-9]*)?")
_NUMBER = rb"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_FLOAT = re.compile(rb"(%s)[fFdD]?|([+-]?(?:NaN|Infinity))" % _NUMBER)
_HEX_FLOAT = re.compile(rb"([+-]?0[xX](?:[0-9a-fA-F]+\.?[0-9a-fA-F]*|\.[0-9a-fA-F]+)[pP][+-]?[0-9]+)[fFdD]?")
_DECIMAL = re.compile(rb"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?0*[0-9]{1,2})?")
_DAY = rb"([0-9]{4}|\+[0-9]{3})-([0-9]{1,2}|\+[0-9])-([0-9]{1,2}|\+[0-9])"
_PART = rb"([+-]?[0-9]{1,9})"
_DATE = re.compile(_DAY)
_TIME = re.compile(rb"%s %s:%s:%s(?:\.([0-9]{1,9}))?" % (_DAY, _PART, _PART, _PART))
_PLAIN_DAY = (
    r"(19|[2-9]\d)\d\d-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
)
_PLAIN_TIME = _PLAIN_DAY + r" ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?"
_BASE64 = re.compile(rb"[A-Za-z0-9+/_=\- \t\r\n]*")
_DIGITS = Context(prec=200, rounding=ROUND_HALF_UP)

_Respell = Callable[[bytes], str | None]


class NeedsNanoseconds(Exception):
    """A timestamp has more decimal places than its column."""


def convert(
    texts: pa.Array, declared: exp.DataType, kind: pa.DataType, place: Place, short_booleans: bool = False
) -> pa.Array:
    if pa.types.is_string(kind):
        return _text(texts, declared, place)
    if pa.types.is_binary(kind):
        return pa.array([text and _binary(text) for text in texts.to_pylist()], kind)
    if pa.types.is_boolean(kind):
        true, false = ("true|t|1", "false|f|0") if short_booleans else ("true", "false")
        is_true = _matches(texts, f"(?i:{true})")
        values = pc.if_else(pc.or_(is_true, _matches(texts, f"(?i:{false})")), is_true, None)
    elif pa.types.is_integer(kind):
        values = _respelt(texts, r"-?[1-8]?\d{1,18}", _whole).cast(pa.int64())
        most = 2 ** (kind.bit_width - 1) - 1
        fits = pc.and_(pc.less_equal(values, most), pc.greater_equal(values, -most - 1))
        values = pc.if_else(fits, values, None).cast(kind)
    elif pa.types.is_floating(kind):
        values = _respelt(texts, r"-?\d+(\.\d+)?([eE]-?\d{1,2})?", _float).cast(kind)
    elif pa.types.is_decimal(kind):
        whole, places = kind.precision - kind.scale, rf"(\.\d{{1,{kind.scale}}})?" * bool(kind.scale)
        plain = (rf"-?\d{{1,{whole}}}" if whole else "-?0") + places
        values = _respelt(texts, plain, partial(_decimal, kind)).cast(kind)
    elif pa.types.is_date(kind):
        values = _respelt(texts, _PLAIN_DAY, _date).cast(kind)
    else:
        values = _timestamps(_respelt(texts, _PLAIN_TIME, _timestamp), kind, place)
    if values.null_count > texts.null_count:
        lost, filled = values.is_null(), pc.greater(pc.binary_length(texts), 0)
        place.note(ReadWarning.BAD, pc.and_(lost, filled), texts)
        place.note(ReadWarning.EMPTY, pc.invert(filled), texts)
    return values


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, rf"\A(?:{pattern})\z")


def _respelt(texts: pa.Array, plain: str, respell: _Respell) -> pa.Array:
    odd = pc.invert(_matches(texts, plain)).fill_null(False)
    if odd.true_count:
        distinct = texts.filter(odd).dictionary_encode()
        spellings = pa.array(map(respell, distinct.dictionary.to_pylist()), pa.binary())
        texts = pc.replace_with_mask(texts, odd, spellings.take(distinct.indices))
    return texts.view(pa.string())


def _text(texts: pa.Array, declared: exp.DataType, place: Place) -> pa.Array:
    try:
        values = texts.cast(pa.string())
    except pa.ArrowInvalid:
        values = pa.array([text and text.decode(errors="replace") for text in texts.to_pylist()], pa.string())
        place.note(ReadWarning.GARBLED, pc.not_equal(values.view(pa.binary()), texts), values)
    if not (length := length_of(declared)):
        return values
    cut = pc.utf8_slice_codeunits(values, 0, length)
    if declared.this == exp.DType.CHAR:
        values, cut = pc.utf8_rtrim(values, " "), pc.utf8_rtrim(cut, " ")
    place.note(ReadWarning.CUT, pc.not_equal(cut, values), values)
    return cut


def _binary(text: bytes) -> bytes:
    """Whatever may be base64 is taken for it."""
    if not _BASE64.fullmatch(text):
        return text
    digits = b"".join(text.partition(b"=")[0].split())
    digits = digits[:-1] if len(digits) % 4 == 1 else digits
    return base64.urlsafe_b64decode(digits + b"==") or text


def _whole(text: bytes) -> str | None:
    found = _WHOLE.fullmatch(text)
    if not found or not text.strip(b"+-."):
        return None
    number = int(found[1] + b"0" + found[2])
    return str(number) if -(2**63) <= number < 2**63 else None


def _float(text: bytes) -> str | None:
    text = text.strip(_JAVA_SPACE)
    if found := _FLOAT.fullmatch(text):
        return (found[1] or found[2]).decode().removeprefix("+")
    if found := _HEX_FLOAT.fullmatch(text):
        try:
            return repr(float.fromhex(found[1].decode()))
        except OverflowError:
            return "-inf" if text.startswith(b"-") else "inf"
    return None


def _decimal(kind: pa.DataType, text: bytes) -> str | None:
    if not _DECIMAL.fullmatch(text):
        return None
    exact = Decimal(text.decode())
    if exact and exact.adjusted() >= kind.precision - kind.scale:
        return None
    rounded = exact.quantize(Decimal(1).scaleb(-kind.scale), context=_DIGITS)
    return None if rounded.copy_abs() >= 10 ** (kind.precision - kind.scale) else format(rounded, "f")


def _day(parts: tuple[bytes, ...]) -> date | None:
    with suppress(ValueError):
        day = date(*map(int, parts))
        # Java's calendar, like the Pope's, has no such days.
        return None if date(1582, 10, 4) < day < date(1582, 10, 15) else day
    return None


def _date(text: bytes) -> str | None:
    found = _DATE.fullmatch(text)
    day = _day(found.groups()) if found else None
    return day.isoformat() if day else None


def _timestamp(text: bytes) -> str | None:
    found = _TIME.fullmatch(text.strip(_JAVA_SPACE))
    if not found or not (day := _day(found.groups()[:3])):
        return None
    hours, minutes, seconds = map(int, found.groups()[3:6])
    with suppress(OverflowError):
        # 25:00:00 is one o'clock on the next day.
        time = datetime(day.year, day.month, day.day) + timedelta(
            hours=hours, minutes=minutes, seconds=seconds
        )
        return f"{time.isoformat(' ')}.{(found[7] or b'').decode().rstrip('0') or 0}"
    return None


def _timestamps(texts: pa.Array, kind: pa.DataType, place: Place) -> pa.Array:
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid:
        if kind.unit != "ns":
            raise NeedsNanoseconds from None
    outside = pc.or_(pc.less(texts, "1678"), pc.greater_equal(texts, "2262"))
    index = pc.index(outside, True).as_py()
    raise InputError(
        f"{place.file}, line {place.lines[index]}: {place.column} has times with nanoseconds, so its years "
        f"must be from 1678 to 2261, unlike {redact_value(str(texts[index]))}. Cut the times to six decimal "
        "places, or make the column a string."
    )
