"""The `date` command, and text operations on its results, as symbols."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlkit.authoring.importing.symbols import CLOCK, SYMBOL, Date, Symbols, shifted

_FIELDS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "MM",
    "%-m": "M",
    "%d": "dd",
    "%-d": "d",
    "%q": "Q",
    "%H": "HH",
    "%M": "mm",
    "%S": "ss",
    "%F": "yyyy-MM-dd",
    "%T": "HH:mm:ss",
}
_FIELD = "|".join(_FIELDS)
# Fields with the separators between them. Other text in a format is printed as it is.
_DATE_IN_LAYOUT = re.compile(rf"(?:{_FIELD})(?:[-/_.: ]?(?:{_FIELD})|[-/]?01(?![2-9:]))*")
_WHOLE_FIELDS = re.compile(r"(?:(?:yyyy|yy|MM|dd|HH|mm|ss)[^A-Za-z]*)+")
_UNITS = ("year", "month", "week", "day", "hour")
_WORDS = {"yesterday": "-1 day", "tomorrow": "+1 day", "today": "", "now": "", "last": "-1", "next": "+1"}
_RELATIVE = re.compile(rf"\s*([-+]?)\s*(\d{{0,5}})\s*({'|'.join(_UNITS)})s?(\s+ago)?\s*")
_BSD_UNITS = {"y": "year", "m": "month", "w": "week", "d": "day", "H": "hour"}


def hive_pattern(strftime: str) -> str | None:
    """Convert a format such as %Y-%m-%d. Return None if it has letters, or fields that a task cannot give."""
    pieces = re.findall(r"%-?.|.", strftime)
    if any(piece not in _FIELDS and re.match("[%A-Za-z']", piece) for piece in pieces):
        return None
    return "".join(_FIELDS.get(piece, piece) for piece in pieces)


def date_output(arguments: Sequence[str], symbols: Symbols) -> str | None:
    """Return what `date` prints with these arguments, or None if that is not understood."""
    when, layout, words = "", "", iter(map(symbols.plain, arguments))
    for word in words:
        if word in ("-d", "--date"):
            when = next(words, "")
        elif word.startswith(("-d", "--date=")):
            when = word.removeprefix("--date=").removeprefix("-d")
        elif bsd := re.fullmatch(r"-v([-+]\d+)([ymwdH])", word):
            when += f" {bsd[1]} {_BSD_UNITS[bsd[2]]}"
        elif word in ("-I", "--iso-8601") or word.startswith("+"):
            layout = word[1:] if word.startswith("+") else "%F"
        else:
            return None
    if not layout or SYMBOL.search(layout) or "%" in _DATE_IN_LAYOUT.sub("", layout):
        return None
    if not (date := _read_when(when, symbols, needs_hour=bool(re.search("%[HT]", layout)))):
        return None

    def symbol(fields: re.Match[str]) -> str:
        pattern, steps = hive_pattern(fields[0]) or "", date.steps
        if first := re.fullmatch(r"(yyyy\W?)(MM|01)(\W?)01", pattern):
            pattern = f"{first[1]}MM{first[3]}dd"
            steps = shifted(steps, "start of month" if first[2] == "MM" else "start of year")
        return symbols.add(Date(date.anchor, steps, pattern))

    return _DATE_IN_LAYOUT.sub(symbol, layout)


def _read_when(text: str, symbols: Symbols, needs_hour: bool) -> Date | None:
    """Read the argument of -d: perhaps a date, and then shifts."""
    date = Date(CLOCK)
    if typed := re.match(r"\s*(\d{4}-\d\d-\d\d|\d{8})\b", text):
        text = symbols.assigned("date", typed[1]) + text[typed.end() :]
    if start := re.search(rf"({SYMBOL.pattern})(-?01\b)?(?!\d)", text):
        if not (given := symbols.date(start[1])):
            return None
        date, text, pattern = given, text.replace(start[0], " ", 1), given.format or "yyyyMMdd"
        if start[2] and re.fullmatch(r"yyyy\W?MM", pattern):
            date = replace(date, steps=shifted(date.steps, "start of month"))
        elif start[2] or not re.match(r"yyyy\W?MM\W?dd", pattern):
            return None
        if needs_hour and "HH" not in pattern and date.anchor == CLOCK:
            date = replace(date, steps=shifted(date.steps, "start of day"))
    text = re.sub(r"[a-z]+", lambda word: _WORDS.get(word[0], word[0]), text.lower()).strip()
    if _RELATIVE.sub("", text):
        return None
    amounts = dict.fromkeys(_UNITS, 0)
    for sign, number, unit, ago in _RELATIVE.findall(text):
        amounts[unit] += int(sign + (number or "1")) * (-1 if ago else 1)
    amounts["day"] += 7 * amounts.pop("week")
    return replace(date, steps=shifted(date.steps, *(f"{n:+} {unit}" for unit, n in amounts.items())))


def edit_text(value: str, edit: Callable[[str], str], symbols: Symbols, implied: str = "") -> str | None:
    """Apply a text operation, such as a substring, to a constant or to a date.

    A pattern is as wide as its dates, so the operation is applied to the pattern. `implied` is the format
    that the operation only makes sense for; a variable of unknown format is taken to have it.
    """
    if (constant := symbols.constant(value)) is not None:
        return edit(constant)
    if not (date := symbols.date(value)):
        return None
    if implied and date.is_plain_variable:
        symbols.formats.setdefault(date.anchor, implied)
    pattern = date.format or symbols.formats.get(date.anchor, "")
    if not _WHOLE_FIELDS.fullmatch(pattern) or not _WHOLE_FIELDS.fullmatch(edited := edit(pattern)):
        return None
    # The first two digits of a year are not the field yy.
    if "yy" in edited and "yyyy" not in edited and edit(pattern.replace("yyyy", "CCyy")) != edited:
        return None
    return symbols.add(replace(date, format=edited, name=""))
