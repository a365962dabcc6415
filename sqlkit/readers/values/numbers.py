"""Convert text to numbers without losing digits. The decimal mark is detected, and never guessed."""

import re
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import BadValue, ValueStyle, first_true, null_where, quote_value, refuse_first
from sqlkit.sql.types import type_name

_GROUP_SPACES = " '’\u00a0\u202f\u2009"
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_ROUNDED = r"^-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$"
OPTION = "Give the decimal mark with --decimal . or --decimal ,"
_NOISE = re.compile(r"\.(\d*?)(?:(?:0{7}|9{7})\d+|(?:000|999)(\d))$")
_EXACT = Context(prec=100)


def _number_pattern(mark: str) -> str:
    other = "," if mark == "." else "."
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (other, _GROUP_SPACES))
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    return rf"^[+-]?(?:(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,4}})?$"


def proven_decimal_marks(text: pa.Array) -> dict[str, int]:
    """Return each decimal mark that some value requires, with the index of the first such value."""
    text = _normalize_signs(text)
    point, comma = (pc.match_substring_regex(text, _number_pattern(mark)) for mark in ".,")
    firsts = {".": first_true(pc.and_not(point, comma)), ",": first_true(pc.and_not(comma, point))}
    return {mark: index for mark, index in firsts.items() if index is not None}


def convert(text: pa.Array, kind: pa.DataType, style: ValueStyle, numeric: pa.Array | None) -> pa.Array:
    """Convert text to a number type. `numeric` marks the values that the file stores as numbers."""
    written = text if numeric is None else null_where(numeric, text)
    if pc.any(pc.match_substring_regex(written, r"[^0-9\-]|-$")).as_py():
        plain = normalize(written, kind, style)
        return _cast(plain if numeric is None else pc.coalesce(plain, text), text, kind, style)
    return _cast(text, text, kind, style)


def rounded_ids(text: pa.Array) -> pa.Array:
    """Return the values such as 1.10101E+17, which is what Excel makes of a long id in a CSV file."""
    return text.filter(pc.match_substring_regex(text, _ROUNDED))


def _normalize_signs(text: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    # Accountants write (5) and 5- for -5.
    if pc.any(pc.or_(pc.ends_with(text, ")"), pc.ends_with(text, "-"))).as_py():
        text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
    return text


def normalize(written: pa.Array, kind: pa.DataType, style: ValueStyle) -> pa.Array:
    """Rewrite numbers with a decimal point and no grouping. Refuse text that is not a number."""
    text = _normalize_signs(written)
    mark = style.decimal or _detect_decimal_mark(text, kind, style)
    fits = pc.match_substring_regex(text, _number_pattern(mark))
    if pa.types.is_floating(kind) and not pc.all(fits).as_py():
        fits = pc.or_(fits, pc.match_substring_regex(text, r"(?i)^(nan|[+-]?inf(inity)?)$"))
    ending = f" with --decimal {mark}" if style.decimal else "."
    refuse_first(pc.invert(fits), written, f"is not a number{ending}")
    if not pa.types.is_floating(kind):
        refuse_first(
            pc.match_substring_regex(text, _ROUNDED),
            written,
            "has lost digits in a spreadsheet. Export the column with all its digits.",
        )
    grouping = f"[+{_GROUP_SPACES}{',' if mark == '.' else '.'}]"
    if pc.any(pc.match_substring_regex(text, grouping)).as_py():
        text = pc.replace_substring_regex(text, grouping, "")
    return pc.replace_substring(text, ",", ".") if mark == "," else text


def _detect_decimal_mark(text: pa.Array, kind: pa.DataType, style: ValueStyle) -> str:
    proven = proven_decimal_marks(text)
    if len(proven) == 2:
        earlier, later = sorted(proven.values())
        one, other = quote_value(text[later].as_py()), quote_value(text[earlier].as_py())
        raise BadValue(later, f"{one} and the earlier {other} have different decimal marks. Use one format.")
    in_file = style.evidence.merge(
        ("marks", style.column, style.path), {m: text[i].as_py() for m, i in proven.items()}
    )
    if proven and len(in_file) == 2:
        other, one = map(quote_value, in_file.values())
        raise BadValue(
            min(proven.values()), f"{one} and {other} have different decimal marks. Use one format."
        )
    ambiguous = pc.match_substring_regex(text, _AMBIGUOUS)
    if not style.infers:
        doubtful = ambiguous if "," in proven else pc.and_(ambiguous, pc.match_substring(text, ","))
        refuse_first(doubtful, text, "could have decimals or thousands.", OPTION)
    if in_file:
        return next(iter(in_file))
    if not pc.any(ambiguous).as_py():
        return "."
    elsewhere = style.decimal_elsewhere()
    if elsewhere in (".", ","):
        return elsewhere
    if elsewhere is None:
        # Nothing suggests decimal commas, so 1.234 has decimals, and a comma in an integer groups thousands.
        # But in a column with fewer than three decimal places, 1.000 may just as well be a thousand.
        whole = pa.types.is_integer(kind)
        doubtful_marks = (
            "[.]" if whole else "[.,]" if pa.types.is_decimal(kind) and 0 < kind.scale < 3 else ","
        )
        ambiguous = pc.and_(ambiguous, pc.match_substring_regex(text, doubtful_marks))
    refuse_first(ambiguous, text, "could have decimals or thousands.", OPTION)
    return "."


def _cast(plain: pa.Array, written: pa.Array, kind: pa.DataType, style: ValueStyle) -> pa.Array:
    """Cast normalized text, with Arrow where that is safe. `written` has the original text, for messages."""
    with suppress(pa.ArrowInvalid):
        if pa.types.is_floating(kind):
            values = plain.cast(kind)
            if pc.any(infinite := pc.is_inf(values)).as_py():
                digits = pc.match_substring_regex(plain, r"\d")
                refuse_first(pc.and_(infinite, digits), written, f"is too large for {type_name(kind)}.")
            return values
        if pa.types.is_integer(kind):
            return plain.cast(kind)
        # Arrow's own check of decimals overflows silently on long values.
        fitting = rf"^-?\d{{0,{kind.precision - kind.scale}}}(\.\d{{0,{kind.scale}}})?$"
        if pc.all(pc.match_substring_regex(plain, fitting), min_count=0).as_py():
            return plain.cast(kind)
    distinct, exact, rounded = plain.drop_null().unique(), [], False
    for text in distinct.to_pylist():
        try:
            exact.append(_parse_exactly(text, kind))
        except ValueError as error:
            if style.rounds_noise and (intended := remove_float_noise(text) or _zero_if_noise(text)):
                with suppress(ValueError):
                    exact.append(_parse_exactly(intended, kind))
                    rounded = True
                    continue
            index = pc.index(plain, text).as_py()
            raise BadValue(index, f"{quote_value(written[index].as_py())} {error}") from error
    style.notes += ["rounded off the noise of floats, as in 0.0999999999999943 for 0.1."] * rounded
    return pa.array(exact, kind).take(pc.index_in(plain, distinct))


def remove_float_noise(text: str) -> str | None:
    """Return 0.1 for 0.0999999999999943, or None if the text does not look like floating-point noise.

    Such noise has about as many digits as a float, with a long run of 0 or 9.
    """
    if re.fullmatch(r"-?\d\.\d+[eE]-0?\d", text):
        text = format(Decimal(text), "f")
    if not re.fullmatch(r"-?\d+\.\d+", text) or not (match := _NOISE.search(text)):
        return None
    if not (16 if match[2] else 13) <= len(Decimal(text).as_tuple().digits) <= 17:
        return None
    intended = Decimal(text).quantize(Decimal(1).scaleb(-len(match[1])), context=_EXACT)
    return format(intended, "f") if intended else None


def _zero_if_noise(text: str) -> str | None:
    """Return "0" for the remainder of a float subtraction that should be 0, such as 5.55111512312578e-17."""
    with suppress(InvalidOperation):
        value = Decimal(text)
        return "0" if value.adjusted() < -9 and 13 <= len(value.as_tuple().digits) <= 17 else None
    return None


def _parse_exactly(text: str, kind: pa.DataType) -> int | float | Decimal:
    try:
        value = Decimal(text)
    except InvalidOperation as error:
        raise ValueError("is not a number.") from error
    if pa.types.is_floating(kind):
        return float(value)
    if not re.search(r"\d", text):
        raise ValueError("is not a number.")
    whole = pa.types.is_integer(kind)
    limit = 2 ** (kind.bit_width - 1) if whole else 10 ** (kind.precision - kind.scale)
    if not (-limit <= value < limit if whole else -limit < value < limit):
        raise ValueError(f"is too large for {type_name(kind)}.")
    fitted = value.quantize(Decimal(1).scaleb(0 if whole else -kind.scale), context=_EXACT)
    if fitted != value:
        raise ValueError(
            "is not a whole number."
            if whole
            else f"has more decimal places than {type_name(kind)}. Round it first."
        )
    return int(fitted) if whole else fitted
