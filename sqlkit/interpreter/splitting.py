"""Cut a script into statements, and put in the variables that it sets."""

import re
import unicodedata
from collections.abc import Iterator

from sqlkit.interpreter.source_span import COMMENT, QUOTED, SourceStatement
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS

MOST_STATEMENTS = 1_000
MOST_BRACKETS = 60
_CURLY = re.compile("[\u2018\u2019\u201a\u201c\u201d\u201e\u2032\u2033\u00b4]")
# Full-width marks, dashes and unseen characters, which come with pasted text.
_PASTED = "[\uff01-\uff20\u3001\u3002\u2010-\u2015\u2212\u200b-\u200f\u2060\ufeff]"
_PART = re.compile(
    rf"(?P<comment>{COMMENT})|{QUOTED}|(?P<end>;)|(?P<open>\()|(?P<shut>\))"
    rf"|(?P<stray>['\"`]|/\*|{_CURLY.pattern}|{_PASTED})|\w+|\S",
    re.DOTALL,
)
_NO_CODE = re.compile(rf"({COMMENT})|{QUOTED}", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(?:(hivevar|hiveconf):)?([A-Za-z_][\w.]*)\}")
SETTING = re.compile(r"set\s+(?:(hivevar|hiveconf):)?([\w.:-]+)\s*(?:=(.*))?", re.DOTALL | re.IGNORECASE)


def pieces(text: str, origin: str, careful: bool = True) -> Iterator[SourceStatement]:
    """A variable is replaced as text, as Hive does. It is the script's own text, never a given value."""
    variables: dict[tuple[str, str], str] = {}
    room = MAX_SQL_CHARACTERS - len(text)
    for number, piece in enumerate(_split(SourceStatement(origin, text), careful)):
        if number == MOST_STATEMENTS:
            raise piece.error(f"a script may have {MOST_STATEMENTS:,} statements.")

        def value(found: re.Match[str], piece: SourceStatement = piece) -> str:
            nonlocal room
            known = variables.get((found[1] or "hivevar", found[2]), found[0])
            if (room := room - len(known) + len(found[0])) < 0:
                raise piece.error(
                    f"its variables make the SQL longer than {MAX_SQL_CHARACTERS:,} characters."
                )
            return known

        filled = _VARIABLE.sub(value, piece.text)
        if (setting := SETTING.fullmatch(uncommented(filled))) and setting[3] is not None:
            variables[(setting[1] or "hiveconf").lower(), setting[2]] = setting[3].strip()
        yield SourceStatement(origin, filled, piece.line, piece.column)


def uncommented(text: str) -> str:
    return _NO_CODE.sub(lambda found: " " if found[1] else found[0], text)


def _split(script: SourceStatement, careful: bool) -> Iterator[SourceStatement]:
    start, end, depth = None, 0, 0
    for found in _PART.finditer(script.text):
        if found["comment"]:
            continue
        if found["end"]:
            if start is not None:
                yield SourceStatement(script.origin, script.text[start:end], *script.place(start))
            start, depth = None, 0
            continue
        start, end = found.start() if start is None else start, found.end()
        depth += bool(found["open"]) - bool(found["shut"])
        if careful and depth > MOST_BRACKETS:
            cause = f"the SQL is nested too deeply; brackets may nest {MOST_BRACKETS} deep."
            raise script.error(cause, found.start())
        if found["stray"] in ("'", '"', "`", "/*") and not careful:
            end = len(script.text)
            break
        if found["stray"] and careful:
            raise script.error(*_stray(script.text, start, found))
    if start is not None:
        yield SourceStatement(script.origin, script.text[start:end], *script.place(start))


def _stray(text: str, start: int, found: re.Match[str]) -> tuple[str, int]:
    mark = found[0]
    # A text that opens with a straight quote and ends with a curly one shows as a quote that never closes.
    if curly := _CURLY.search(text, start) if mark in "'\"" else _CURLY.match(text, found.start()):
        return (
            f"{curly[0]} is a curly quote, as web pages and word processors make them. "
            "Type a straight one, ' or \", in its place.",
            curly.start(),
        )
    if mark.isascii():
        return f"this {'comment' if mark == '/*' else 'quote'} is never closed.", found.start()
    name = unicodedata.name(mark, "mark").lower()
    return f"this {name} (U+{ord(mark):04X}) is not SQL. Delete it, or type the plain mark.", found.start()
