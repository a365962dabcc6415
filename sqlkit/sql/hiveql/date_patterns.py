"""Translate Java's SimpleDateFormat patterns, to format a time and to parse one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlkit.sql.hiveql.refusals import Refusal
from sqlkit.sql.hiveql.templates import Template, current_zone, helper
from sqlkit.sql.hiveql.values import BIGINT, STRING, Value, text

# Java's weeks run from Sunday, and belong to the year of their Saturday.
_SATURDAY = "CAST({t} AS DATE) + CAST(6 - dayofweek({t}) AS INT)"
_NUMBERS = {
    "y": "year({t})",
    "Y": f"year({_SATURDAY})",
    "M": "month({t})",
    "L": "month({t})",
    "w": f"(dayofyear({_SATURDAY}) + 6) // 7",
    "W": "(day({t}) + 12 - dayofweek({t})) // 7",
    "D": "dayofyear({t})",
    "d": "day({t})",
    "F": "(day({t}) + 6) // 7",
    "u": "isodow({t})",
    "H": "hour({t})",
    "k": "(hour({t}) + 23) % 24 + 1",
    "K": "hour({t}) % 12",
    "h": "(hour({t}) + 11) % 12 + 1",
    "m": "minute({t})",
    "s": "second({t})",
    "S": "millisecond({t}) % 1000",
}
_CODES = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
# The short form, and the one for four letters or more.
_WORD_CODES = {"M": ("%b", "%B"), "L": ("%b", "%B"), "E": ("%a", "%A"), "a": ("%p", "%p"), "G": ("AD", "AD")}
_OFFSET_CODES = {"Z": "{}{:02d}{:02d}", "X": "{0}{1:02d}", "XX": "{}{:02d}{:02d}", "XXX": "{}{:02d}:{:02d}"}

_MONTHS = "january february march april may june july august september october november december"
_WORDS = {"M": _MONTHS, "L": _MONTHS, "E": "monday tuesday wednesday thursday friday saturday sunday"}
_WORDS |= {"a": "am pm", "G": "ad"}
_HOURS, _MINUTES = r"[+-](?:[01]\d|2[0-3])", r"[0-5]\d"
_OFFSETS = {"X": f"Z|{_HOURS}", "XX": f"Z|{_HOURS}{_MINUTES}", "XXX": f"Z|{_HOURS}:{_MINUTES}"}
_BLANKS = r"[ \t]*"
# Letters that set the same field of a calendar.
_SAME_FIELD = {"E": "u", "k": "H", "K": "h", "z": "Z", "X": "Z"}


def format_time(time: str, instant: str, pattern: str) -> Value:
    """Format a time. `time` is the SQL of a timestamp, and `instant` the SQL of the same moment in UTC."""
    codes, parts = "", []
    for letters, plain in split_pattern(pattern):
        if not letters or letters in _CODES:
            codes += _CODES.get(letters) or plain.replace("%", "%%%%")
        elif _is_word(letters):
            codes += _WORD_CODES[letters[0]][len(letters) > 3]
        elif letters[0] in _NUMBERS:
            codes += f"%%0{len(letters)}d"
            parts.append(_NUMBERS[letters[0]] + (" % 100" if letters == "YY" else ""))
        elif layout := _OFFSET_CODES.get("Z" if letters[0] == "Z" else letters):
            codes += "%%s"
            zero = "'+0000'" if letters[0] == "Z" else "'Z'"
            parts.append(f"@offset_text(date_diff('second', {{utc}}, {{t}}) // 60, '{layout}', {zero})")
        elif letters[0] == "z" and current_zone() == "UTC":
            codes += "UTC" if len(letters) < 4 else "Coordinated Universal Time"
        elif letters[0] == "z":
            raise Refusal(
                f"the name that Java prints for {current_zone()} is not known here: "
                "use Z or XXX in place of z"
            )
        else:
            raise _unknown_letters(letters)
    body = f"printf({', '.join(['strftime({t}, {codes})', *parts])})"
    arguments = {"t": helper("printable", time), "codes": text(codes).sql}
    arguments |= {"utc": instant} if "{utc}" in body else {}
    return Value(Template("format", dict.fromkeys(arguments, ""), "", body).fill(*arguments.values()), STRING)


@dataclass(frozen=True)
class _FieldParser:
    """The rules to parse one field of a pattern, such as `yyyy`."""

    exact: str
    """A regular expression with one group."""
    doubt: str
    """A regular expression for text that Java may also accept, with a result that is not known here."""
    value: str
    """SQL for the field's number, with TEXT in the place of the group."""


def parse_time(value: Value, pattern: str) -> Value:
    """Parse text to seconds since 1970. Java ignores text after the pattern, and rolls over large fields."""
    pieces = list(split_pattern(pattern))
    ctes: list[tuple[str, str]] = []
    fields: dict[str, str] = {}
    names: list[str] = []
    for place, (letters, plain) in enumerate(pieces, 1):
        if not letters:
            ctes.append((_escape(plain), ""))
            continue
        parser = _field_parser(letters, pieces[place] if place < len(pieces) else None)
        ctes.append((parser.exact, parser.doubt))
        names.append(f"f{place}")
        # If a field is repeated, as in yyyy-mm-dd HH:mm, the last one is used.
        fields[_SAME_FIELD.get(letters[0], letters[0])] = parser.value.replace("TEXT", f"{{t}}.{names[-1]}")
    if not names:
        raise Refusal(f"the date pattern '{pattern}' has no letters")
    doubt = ""
    for exact, field_doubt in reversed(ctes):
        doubt = "|".join(filter(None, [field_doubt, doubt and f"{exact}(?:{doubt})"]))
    seconds = Template("fields", {"t": ""}, "", _seconds(fields, pattern))
    exact = text("^" + "".join(exact for exact, _ in ctes)).sql
    groups = f"regexp_extract(_time_text, {exact}, {names})"
    misfit = helper("misfit", "_time_text", text(f"^(?:{doubt})").sql) if doubt else "NULL"
    sql = f"CASE WHEN regexp_matches(_time_text, {exact}) THEN {seconds.fill(groups)} ELSE {misfit} END"
    return Value(f"invoke(lambda _time_text: {sql}, {value.sql})", BIGINT)


def _field_parser(letters: str, following: tuple[str, str] | None) -> _FieldParser:
    letter, count = letters[0], len(letters)
    if letter == "L":
        raise Refusal(f"Java 8 misreads a month by {letters}: write {'M' * count}")
    if _is_word(letters):
        words = _WORDS[letter].split()
        starts = [word[:3] for word in words]
        exact = f"{_BLANKS}((?i:{'|'.join(dict.fromkeys(words + starts))}))"
        doubt = f"{_BLANKS}(?i:bc)" if letter == "G" else ""
        return _FieldParser(exact, doubt, f"list_position({starts}, lower(left(TEXT, 3)))")
    if letters in _OFFSETS:
        return _FieldParser(f"{_BLANKS}({_OFFSETS[letters]})", "", "@offset_seconds(TEXT)")
    if letter in "zZ":
        zones = rf"{_HOURS}{_MINUTES}|GMT{_HOURS}:{_MINUTES}|UTC|GMT{'' if following else '$'}"
        return _FieldParser(f"{_BLANKS}({zones})", f"{_BLANKS}[A-Za-z]", "@offset_seconds(TEXT)")
    if letter not in _NUMBERS:
        raise _unknown_letters(letters)
    number = "CAST(TEXT AS BIGINT)"
    if letter in "yY" and count <= 2:
        number = "@short_year(TEXT)"
    elif letter in "hk":
        number = f"coalesce(nullif({number}, {12 if letter == 'h' else 24}), 0)"
    elif letter == "u":
        number = f"@weekday({number})"
    if following and following[0]:
        # Right before another field, Java takes as many characters as there are letters.
        exact = rf"(\d{{{count}}}" + (rf"|-\d{{{count - 1}}})" if count > 1 else ")")
        short = rf"|-?\d{{1,{count - 1}}}[ \ta-zA-Z+-]" if count > 1 else ""
        return _FieldParser(exact, rf"[ \t]+-?\d|-?\d{{0,{count - 1}}}[^\P{{Nd}}0-9]{short}", number)
    if following and following[1][:1].isdigit():
        raise Refusal(f"Java would read the digit after {letters} in a date pattern as a part of that field")
    # Java's numbers may have an exponent and the digits of any script, and long ones wrap around.
    long = r"\d{10,}" + _escape(following[1] if following else "")
    odd = rf"{_BLANKS}-?(?:\d*[^\P{{Nd}}0-9]|\d+E-?\d|{long}|[∞\x{{FFFD}}])"
    end = "" if following else r"(?:$|[^\p{Nd}E]|E(?:$|[^\p{Nd}-]))"
    return _FieldParser(rf"{_BLANKS}(-?\d{{1,9}}){end}", odd, number)


def _seconds(fields: dict[str, str], pattern: str) -> str:
    """Return a template for the seconds that Java's lenient calendar computes from the fields."""
    days = set(fields) & set("dDwWF")
    if len(days) > 1 or {"y", "Y"} <= set(fields) or {"H", "h"} <= set(fields):
        raise Refusal(f"the date pattern '{pattern}' gives the year, the day or the hour in two ways")
    year, month = fields.get("y") or fields.get("Y", "1970"), fields.get("M", "1")
    weekday = f"{fields.get('u', '0')} % 7"
    if "Y" in fields or "w" in fields:
        # With a week year, Java ignores the month and the day.
        day = f"@day_in_week(@day_number({year}, 1, 1), {fields.get('w', '1')}, {weekday})"
    elif "W" in fields:
        day = f"@day_in_week(@day_number({year}, {month}, 1), {fields['W']}, {weekday})"
    elif "F" in fields or ("u" in fields and not days):
        day = f"@nth_weekday(@day_number({year}, {month}, 1), {fields.get('F', '1')}, {weekday})"
    elif "D" in fields:
        day = f"@day_number({year}, 1, {fields['D']})"
    else:
        day = f"@day_number({year}, {month}, {fields.get('d', '1')})"
    hour = fields.get("H") or f"({fields.get('h', '0')} + 12 * ({fields.get('a', '1')} - 1))"
    clock = f"{day} * 86400 + {hour} * 3600 + {fields.get('m', '0')} * 60 + {fields.get('s', '0')}"
    local = f"(1000 * ({clock}) + {fields.get('S', '0')})"
    # The milliseconds are dropped towards zero.
    return (
        f"(({local} - 1000 * {fields['Z']}) // 1000)" if "Z" in fields else f"(@instant_ms({local}) // 1000)"
    )


def _escape(plain: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in plain)


def _is_word(letters: str) -> bool:
    return letters[0] in _WORDS and (letters[0] not in "ML" or len(letters) > 2)


def _unknown_letters(letters: str) -> Refusal:
    return Refusal(f"{letters} means nothing in a date pattern of Java; put plain text in single quotes")


def split_pattern(pattern: str) -> Iterator[tuple[str, str]]:
    """Yield (letters, "") for each run of one letter, and ("", text) for plain text."""
    for match in re.finditer(r"(?s)(([A-Za-z])\2*)|''|'((?:[^']|'')*)'|.", pattern):
        if match[0] == "'":
            raise Refusal(f"a quote in the date pattern '{pattern}' is never closed")
        yield (match[1], "") if match[1] else ("", (match[3] or match[0]).replace("''", "'"))
