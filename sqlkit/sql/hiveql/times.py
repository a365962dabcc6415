"""Java's date patterns, and days plus intervals."""

import re
from collections.abc import Iterator

from sqlkit.sql.hiveql.casts import cast
from sqlkit.sql.hiveql.templates import Template, helper, require
from sqlkit.sql.hiveql.values import BIGINT, DATE, STRING, TIMESTAMP, Refusal, Value, in_hive, text

USUAL_PATTERN = "yyyy-MM-dd HH:mm:ss"
# Java's weeks run from Sunday, and belong to the year of their Saturday.
_SATURDAY = "CAST({t} AS DATE) + CAST(6 - dayofweek({t}) AS INT)"
_NUMBERS = {
    "y": "year({t})",
    "Y": f"year({_SATURDAY})",
    "M": "month({t})",
    "w": f"(dayofyear({_SATURDAY}) + 6) // 7",
    "D": "dayofyear({t})",
    "d": "day({t})",
    "u": "isodow({t})",
    "H": "hour({t})",
    "h": "(hour({t}) + 11) % 12 + 1",
    "m": "minute({t})",
    "s": "second({t})",
    "S": "millisecond({t}) % 1000",
}
_CODES = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "a": "%p"}
_CODES |= {"MMM": "%b", "MMMM": "%B", "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A"}
_FIELDS = {"y": "year", "M": "month", "d": "day", "H": "hour", "m": "minute", "s": "second", "S": "fraction"}
_MONTHS = {"YEAR": 12, "MONTH": 1}
_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}


def formatted(time: str, pattern: str) -> Value:
    """`time` is the SQL of a timestamp."""
    codes, numbers = "", []
    for letters, plain in _pieces(pattern):
        if not letters or letters in _CODES:
            codes += _CODES.get(letters) or plain.replace("%", "%%%%")
        elif letters[0] in _NUMBERS and not letters.startswith("MMM"):
            codes += f"%%0{len(letters)}d"
            numbers.append(_NUMBERS[letters[0]] + (" % 100" if letters == "YY" else ""))
        else:
            raise Refusal(f"{letters} in a date pattern has not been compared with Hive")
    body = f"printf({', '.join(['strftime({t}, {codes})', *numbers])})"
    form = Template("format", {"t": "", "codes": ""}, "", body)
    return Value(form.fill(helper("gregorian", time), text(codes).sql), STRING)


def parsed(value: Value, pattern: str) -> Value:
    """Seconds since 1970. Java passes over whatever follows the pattern."""
    exact, loose, names = "^ *", "^", []
    pieces = list(_pieces(pattern))
    for (letters, plain), (following, _) in zip(pieces, [*pieces[1:], ("", "")], strict=True):
        if not letters:
            spelt = "".join(rf"\x{{{ord(character):x}}}" for character in plain)
            exact, loose = exact + spelt, loose + spelt
            continue
        name = _FIELDS.get(letters[0])
        if not name or name in names or letters in ("yy", "y") or letters.startswith("MMM"):
            raise Refusal(f"{letters} in a pattern to read a time by has not been compared with Hive")
        most = {"year": "4", "fraction": "1,3"}.get(name, "1,2")
        exact += rf"(\d{{{len(letters) if following else most}}})"
        loose += r"\s*-?\d+"
        names.append(name)
    exact += r"(?:\D|$)" if pieces and pieces[-1][0] else ""
    lacking = [name for name in _FIELDS.values() if name not in names]
    groups = ", ".join(text(name).sql for name in names + lacking)
    arguments = text(exact + "()" * len(lacking)).sql, text(loose).sql
    fields = f"regexp_extract({{x}}, {{exact}}, [{groups}])"
    body = f"CASE WHEN regexp_matches({{x}}, {{exact}}) THEN @seconds_of({fields}) "
    body += "ELSE @misfit({x}, {loose}) END"
    form = Template("parse_time", dict.fromkeys(("x", "exact", "loose"), ""), "", body)
    return Value(form.fill(value.sql, *arguments), BIGINT)


def shifted(time: Value, sign: str, count: Value, unit: str) -> Value:
    """A day or a time, plus or minus an interval."""
    unit = unit.upper().removesuffix("S")
    if time.type not in (DATE, TIMESTAMP):
        raise Refusal(f"an interval goes with a date or a timestamp, not with {in_hive(time.type)}")
    if unit not in _MONTHS | _SECONDS:
        raise Refusal(f"an interval of {unit} has not been compared with Hive")
    if isinstance(count.literal, str) and re.fullmatch(r"[+-]?[0-9]{1,9}", count.literal):
        count = cast(count, BIGINT)
    steps = f"CAST({require('bigint', count, 'INTERVAL').sql} AS BIGINT) * {(_MONTHS | _SECONDS)[unit]}"
    interval = f"to_months(CAST({steps} AS INT))" if unit in _MONTHS else f"to_seconds({steps})"
    moved = Value(helper("gregorian", f"({helper('gregorian', time.sql)} {sign} {interval})"), TIMESTAMP)
    return cast(moved, time.type) if unit in _MONTHS else moved


def _pieces(pattern: str) -> Iterator[tuple[str, str]]:
    """Each is a run of one letter, or else plain text."""
    for found in re.finditer(r"(?s)(([A-Za-z])\2*)|''|'((?:[^']|'')*)'|.", pattern):
        if found[0] == "'":
            raise Refusal(f"a quote in the date pattern '{pattern}' is never closed")
        yield (found[1], "") if found[1] else ("", (found[3] or found[0]).replace("''", "'"))
