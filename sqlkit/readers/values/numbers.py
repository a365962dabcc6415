"""Text as numbers, exactly."""

import re
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import BadValue, Style, blanked, first_true, quote_value, refuse
from sqlkit.sql.types import type_name

_SPACES = " '’\u00a0\u202f\u2009"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_ROUNDED = r"^-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$"
OPTION = "Give the decimal mark with --decimal . or --decimal ,"
_NOISE = re.compile(r"\.(\d*?)(?:(?:0{7}|9{7})\d+|(?:000|999)(\d))$")
_EXACT = Context(prec=100)


def _pattern(mark: str) -> str:
    other = "," if mark == "." else "."
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (other, _SPACES))
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    return rf"^[+-]?(?:(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,4}})?$"


def proven_marks(text: pa.Array) -> dict[str, int]:
    """Each decimal mark that some value can only be read with, and the first such value."""
    text = _signed(text)
    point, comma = (pc.match_substring_regex(text, _pattern(mark)) for mark in ".,")
    firsts = {".": first_true(pc.and_not(point, comma)), ",": first_true(pc.and_not(comma, point))}
    return {mark: index for mark, index in firsts.items() if index is not None}


def convert(text: pa.Array, kind: pa.DataType, style: Style, stored: pa.Array | None) -> pa.Array:
    """`stored` marks the values that the file holds as numbers rather than as text."""
    written = text if stored is None else blanked(stored, text)
    if pc.any(pc.match_substring_regex(written, r"[^0-9\-]|-$")).as_py():
        plain = respell(written, kind, style)
        return _cast(plain if stored is None else pc.coalesce(plain, text), text, kind, style)
    return _cast(text, text, kind, style)


def rounded_ids(text: pa.Array) -> pa.Array:
    """What Excel makes of a long id when it saves a CSV file, such as 1.10101E+17."""
    return text.filter(pc.match_substring_regex(text, _ROUNDED))


def _signed(text: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    # Accountants write (5) and 5- for -5.
    if pc.any(pc.or_(pc.ends_with(text, ")"), pc.ends_with(text, "-"))).as_py():
        text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
    return text


def respell(written: pa.Array, kind: pa.DataType, style: Style) -> pa.Array:
    """Respell with a decimal point and no grouping."""
    text = _signed(written)
    mark = style.decimal or _mark(text, kind, style)
    fits = pc.match_substring_regex(text, _pattern(mark))
    if pa.types.is_floating(kind) and not pc.all(fits).as_py():
        fits = pc.or_(fits, pc.match_substring_regex(text, r"(?i)^(nan|[+-]?inf(inity)?)$"))
    told = f" with --decimal {mark}" if style.decimal else "."
    refuse(pc.invert(fits), written, f"is not a number{told}")
    if not pa.types.is_floating(kind):
        refuse(
            pc.match_substring_regex(text, _ROUNDED),
            written,
            "has lost digits in a spreadsheet. Export the column with all its digits.",
        )
    gaps = f"[+{_SPACES}{',' if mark == '.' else '.'}]"
    if pc.any(pc.match_substring_regex(text, gaps)).as_py():
        text = pc.replace_substring_regex(text, gaps, "")
    return pc.replace_substring(text, ",", ".") if mark == "," else text


def _mark(text: pa.Array, kind: pa.DataType, style: Style) -> str:
    proven = proven_marks(text)
    if len(proven) == 2:
        earlier, later = sorted(proven.values())
        one, other = quote_value(text[later].as_py()), quote_value(text[earlier].as_py())
        raise BadValue(
            later, f"{one} and the earlier {other} have different decimal marks. Write them alike."
        )
    either = pc.match_substring_regex(text, _EITHER)
    if not style.infers:
        doubtful = either if "," in proven else pc.and_(either, pc.match_substring(text, ","))
        refuse(doubtful, text, "could have decimals or thousands.", OPTION)
    if proven:
        return next(iter(proven))
    if not pc.any(either).as_py():
        return "."
    elsewhere = style.decimal_elsewhere()
    if elsewhere in (".", ","):
        return elsewhere
    if elsewhere is None:
        # Nothing hints at decimal commas: 1.234 is as it looks, and a whole number's comma groups thousands.
        # But 1.000 is as likely a thousand, in a column that has no third decimal place.
        whole = pa.types.is_integer(kind)
        doubted = "[.]" if whole else "[.,]" if pa.types.is_decimal(kind) and 0 < kind.scale < 3 else ","
        either = pc.and_(either, pc.match_substring_regex(text, doubted))
    refuse(either, text, "could have decimals or thousands.", OPTION)
    return "."


def _cast(plain: pa.Array, written: pa.Array, kind: pa.DataType, style: Style) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        if pa.types.is_floating(kind):
            values = plain.cast(kind)
            if pc.any(infinite := pc.is_inf(values)).as_py():
                digits = pc.match_substring_regex(plain, r"\d")
                refuse(pc.and_(infinite, digits), written, f"is too large for {type_name(kind)}.")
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
            exact.append(_exact(text, kind))
        except ValueError as error:
            if style.rounds_noise and (meant := without_noise(text) or _residue(text)):
                with suppress(ValueError):
                    exact.append(_exact(meant, kind))
                    rounded = True
                    continue
            index = pc.index(plain, text).as_py()
            raise BadValue(index, f"{quote_value(written[index].as_py())} {error}") from None
    style.notes += ["rounded off the noise of floats, as in 0.0999999999999943 for 0.1."] * rounded
    return pa.array(exact, kind).take(pc.index_in(plain, distinct))


def without_noise(text: str) -> str | None:
    """The number that a float's arithmetic just missed: it has a float's digits, with a run of 0 or 9."""
    if re.fullmatch(r"-?\d\.\d+[eE]-0?\d", text):
        text = format(Decimal(text), "f")
    if not re.fullmatch(r"-?\d+\.\d+", text) or not (found := _NOISE.search(text)):
        return None
    if not (16 if found[2] else 13) <= len(Decimal(text).as_tuple().digits) <= 17:
        return None
    meant = Decimal(text).quantize(Decimal(1).scaleb(-len(found[1])), context=_EXACT)
    return format(meant, "f") if meant else None


def _residue(text: str) -> str | None:
    """What is left of a difference that should be 0, such as 5.55111512312578e-17."""
    with suppress(InvalidOperation):
        value = Decimal(text)
        return "0" if value.adjusted() < -9 and 13 <= len(value.as_tuple().digits) <= 17 else None
    return None


def _exact(text: str, kind: pa.DataType) -> int | float | Decimal:
    try:
        value = Decimal(text)
    except InvalidOperation:
        raise ValueError("is not a number.") from None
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
