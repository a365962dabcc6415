"""Convert raw bytes to Arrow values by Hive's rules, which are mostly Java's.

Arrow converts the text that is in a plain format. Python first rewrites any other text in that format, or
finds that it is bad.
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

from sqlkit.project.redaction import redact_value
from sqlkit.readers.serde.read_warnings import ReadWarning, ValueSource
from sqlkit.sql.types import length_of

_JAVA_SPACE = bytes(range(33))
_INTEGER = re.compile(rb"([+-]?)0*([0-9]{0,19})(?:\.[0-9]*)?")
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

_Normalizer = Callable[[bytes], str | None]


class NeedsNanoseconds(Exception):
    """A timestamp has more decimal places than its column."""


def convert(
    texts: pa.Array,
    declared: exp.DataType,
    kind: pa.DataType,
    source: ValueSource,
    short_booleans: bool = False,
) -> pa.Array:
    """Convert bytes to a primitive type. A bad value becomes NULL, with a warning."""
    if pa.types.is_string(kind):
        return _to_strings(texts, declared, source)
    if pa.types.is_binary(kind):
        return pa.array([text and _decode_binary(text) for text in texts.to_pylist()], kind)
    if pa.types.is_boolean(kind):
        true, false = ("true|t|1", "false|f|0") if short_booleans else ("true", "false")
        is_true = _matches(texts, f"(?i:{true})")
        values = pc.if_else(pc.or_(is_true, _matches(texts, f"(?i:{false})")), is_true, None)
    elif pa.types.is_integer(kind):
        values = _normalize(texts, r"-?[1-8]?\d{1,18}", _plain_integer).cast(pa.int64())
        maximum = 2 ** (kind.bit_width - 1) - 1
        fits = pc.and_(pc.less_equal(values, maximum), pc.greater_equal(values, -maximum - 1))
        values = pc.if_else(fits, values, None).cast(kind)
    elif pa.types.is_floating(kind):
        values = _normalize(texts, r"-?\d+(\.\d+)?([eE]-?\d{1,2})?", _plain_float).cast(kind)
    elif pa.types.is_decimal(kind):
        whole, places = kind.precision - kind.scale, rf"(\.\d{{1,{kind.scale}}})?" * bool(kind.scale)
        plain = (rf"-?\d{{1,{whole}}}" if whole else "-?0") + places
        values = _normalize(texts, plain, partial(_plain_decimal, kind)).cast(kind)
    elif pa.types.is_date(kind):
        values = _normalize(texts, _PLAIN_DAY, _plain_date).cast(kind)
    else:
        values = _to_timestamps(_normalize(texts, _PLAIN_TIME, _plain_timestamp), kind, source)
    if values.null_count > texts.null_count:
        lost, filled = values.is_null(), pc.greater(pc.binary_length(texts), 0)
        source.warn(ReadWarning.BAD, pc.and_(lost, filled), texts)
        source.warn(ReadWarning.EMPTY, pc.invert(filled), texts)
    return values


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, rf"\A(?:{pattern})\z")


def _normalize(texts: pa.Array, plain: str, normalize: _Normalizer) -> pa.Array:
    """Apply `normalize` to the texts that do not match the pattern `plain`. It returns None for a bad one."""
    irregular = pc.invert(_matches(texts, plain)).fill_null(False)
    if irregular.true_count:
        distinct = texts.filter(irregular).dictionary_encode()
        normalized = pa.array(map(normalize, distinct.dictionary.to_pylist()), pa.binary())
        texts = pc.replace_with_mask(texts, irregular, normalized.take(distinct.indices))
    return texts.view(pa.string())


def _to_strings(texts: pa.Array, declared: exp.DataType, source: ValueSource) -> pa.Array:
    try:
        values = texts.cast(pa.string())
    except pa.ArrowInvalid:
        values = pa.array([text and text.decode(errors="replace") for text in texts.to_pylist()], pa.string())
        source.warn(ReadWarning.GARBLED, pc.not_equal(values.view(pa.binary()), texts), values)
    if not (length := length_of(declared)):
        return values
    cut = pc.utf8_slice_codeunits(values, 0, length)
    if declared.this == exp.DType.CHAR:
        values, cut = pc.utf8_rtrim(values, " "), pc.utf8_rtrim(cut, " ")
    source.warn(ReadWarning.CUT, pc.not_equal(cut, values), values)
    return cut


def _decode_binary(text: bytes) -> bytes:
    """Decode text that could be base64, as Hive does. Keep any other text as it is."""
    if not _BASE64.fullmatch(text):
        return text
    digits = b"".join(text.partition(b"=")[0].split())
    digits = digits[:-1] if len(digits) % 4 == 1 else digits
    return base64.urlsafe_b64decode(digits + b"==") or text


def _plain_integer(text: bytes) -> str | None:
    match = _INTEGER.fullmatch(text)
    if not match or not text.strip(b"+-."):
        return None
    number = int(match[1] + b"0" + match[2])
    return str(number) if -(2**63) <= number < 2**63 else None


def _plain_float(text: bytes) -> str | None:
    text = text.strip(_JAVA_SPACE)
    if match := _FLOAT.fullmatch(text):
        return (match[1] or match[2]).decode().removeprefix("+")
    if match := _HEX_FLOAT.fullmatch(text):
        try:
            return repr(float.fromhex(match[1].decode()))
        except OverflowError:
            return "-inf" if text.startswith(b"-") else "inf"
    return None


def _plain_decimal(kind: pa.DataType, text: bytes) -> str | None:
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
        # Java's calendar skips these days, as the Gregorian reform did.
        return None if date(1582, 10, 4) < day < date(1582, 10, 15) else day
    return None


def _plain_date(text: bytes) -> str | None:
    match = _DATE.fullmatch(text)
    day = _day(match.groups()) if match else None
    return day.isoformat() if day else None


def _plain_timestamp(text: bytes) -> str | None:
    match = _TIME.fullmatch(text.strip(_JAVA_SPACE))
    if not match or not (day := _day(match.groups()[:3])):
        return None
    hours, minutes, seconds = map(int, match.groups()[3:6])
    with suppress(OverflowError):
        # 25:00:00 is one o'clock on the next day.
        time = datetime(day.year, day.month, day.day) + timedelta(
            hours=hours, minutes=minutes, seconds=seconds
        )
        return f"{time.isoformat(' ')}.{(match[7] or b'').decode().rstrip('0') or 0}"
    return None


def _to_timestamps(texts: pa.Array, kind: pa.DataType, source: ValueSource) -> pa.Array:
    try:
        return texts.cast(kind)
    except pa.ArrowInvalid as error:
        if kind.unit != "ns":
            raise NeedsNanoseconds from error
    outside = pc.or_(pc.less(texts, "1678"), pc.greater_equal(texts, "2262"))
    index = pc.index(outside, True).as_py()
    raise source.error(
        index,
        f"{source.column} has times with nanoseconds, so its years must be from 1678 to 2261, "
        f"unlike {redact_value(str(texts[index]))}. "
        "Cut the times to six decimal places, or make the column a string.",
    )


def items_at(lists: pa.ListArray, position: int) -> pa.Array:
    """Return one item of each list, or NULL where the list is too short."""
    long_enough = pc.greater(lists.value_lengths(), position)
    return lists.values.take(pc.if_else(long_enough, pc.add(lists.offsets[:-1], position), None))


def lists_like(lists: pa.ListArray, items: pa.Array, kind: pa.DataType) -> pa.Array:
    """Build lists with the lengths of `lists` from the flat array `items`."""
    return pa.ListArray.from_arrays(_offsets(lists.value_lengths()), items, kind, mask=lists.is_null())


def maps_like(lists: pa.ListArray, keys: pa.Array, items: pa.Array, kind: pa.DataType) -> pa.Array:
    """Build maps with the lengths of `lists`. An entry with a NULL or repeated key is left out."""
    codes = keys.dictionary_encode()
    owners = pc.list_parent_indices(lists)
    pairs = pc.add(pc.multiply(owners, len(codes.dictionary)), codes.indices)
    firsts = pc.index_in(pairs, pairs, skip_nulls=True)
    kept = pc.equal(firsts, pa.arange(0, len(pairs))).fill_null(False)
    offsets = _offsets(kept.cast(pa.int32())).take(_offsets(lists.value_lengths()))
    return pa.MapArray.from_arrays(offsets, keys.filter(kept), items.filter(kept), kind, mask=lists.is_null())


def _offsets(lengths: pa.Array) -> pa.Array:
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths.fill_null(0))])
