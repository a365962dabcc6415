"""Translate Java's regular expressions and LIKE patterns for DuckDB, which uses RE2."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]

from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.templates import helper
from sqlkit.sql.hiveql.values import Value, text

LINE_BREAKS = r"\n\r\x{85}\x{2028}\x{2029}"
ASCII_CLASSES = {
    r"\s": r"\t-\r ",
    r"\p{Alpha}": "A-Za-z",
    r"\p{Alnum}": "0-9A-Za-z",
    r"\p{Digit}": "0-9",
    r"\p{Lower}": "a-z",
    r"\p{Upper}": "A-Z",
    r"\p{Punct}": r"!-/:-@\[-`{-~",
    r"\p{Space}": r"\t-\r ",
}
_PIECE = re.compile(
    r"(?s)\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\0[0-7]{1,2}|\\p\{\w+\}|\\.|\(\?<?.|\[\^?\]?|&&|[*+?}]\+|."
)
_SAME_ESCAPE = re.compile(r"\\([dDwWtnrf]|x..|0.+|[ -/:-@\[-`{-~])")


@dataclass(frozen=True)
class Regex:
    """A Java regular expression, translated to RE2."""

    sql: str
    groups: int
    can_be_empty: bool
    """Whether it can match empty text. Java and RE2 continue differently after such a match."""
    doubts: tuple[tuple[str, str], ...]
    """Patterns for the texts on which Java and RE2 disagree, each with the reason."""

    def subject(self, value: Value) -> str:
        """Return the SQL of the text to search. It raises an error for a text that matches a doubt."""
        sql = value.sql
        for pattern, reason in self.doubts:
            sql = helper("unless_matching", sql, text(pattern).sql, text(reason).sql)
        return sql


def regex_of(pattern: Value) -> Regex:
    """Translate a pattern. One that is not constant is checked in each row, and must be plain text."""
    if isinstance(pattern.literal, str):
        return regex(pattern.literal)
    return Regex(helper("plain_pattern", pattern.sql), 0, False, ())


def regex(java: str) -> Regex:
    flags = re.match(r"(\(\?[is]+\))?", java)[0]  # type: ignore[index]
    pieces, doubts, in_class = [flags], {}, False
    if "i" in flags:
        doubts["[ſK]" if java.isascii() else ""] = "(?i) beyond ASCII"
    for piece in _PIECE.findall(java[len(flags) :]):
        if piece in ASCII_CLASSES:
            piece = ASCII_CLASSES[piece] if in_class else f"[{ASCII_CLASSES[piece]}]"
        elif re.fullmatch(r"\\u....", piece):
            piece = rf"\x{{{piece[2:]}}}"
        elif piece[0] == "\\" and not piece.isascii():
            piece = piece[1]
        elif _SAME_ESCAPE.fullmatch(piece):
            pass
        elif in_class and piece == r"\S":
            piece = r"\x00-\x08\x0e-\x1f!-\x{10FFFF}"
        elif in_class:
            if piece[0] in "\\[" or piece == "&&":
                raise DialectRefusal(f"{piece} within [ ] has not been compared with Hive")
            in_class = piece != "]" and not piece.endswith("]")
        elif piece[0] == "[":
            in_class = True
        elif piece in (".", r"\S"):
            piece = r"[^\t-\r ]" if piece != "." else "." if "s" in flags else f"[^{LINE_BREAKS}]"
        elif piece == "$":
            doubts[f"[{LINE_BREAKS}]$"] = "$ before a last line break"
        elif piece in (r"\b", r"\B"):
            doubts[r"[^\x00-\x7f]"] = f"{piece} beyond ASCII"
        elif len(piece) > 1 and piece not in ("(?:", "&&"):
            raise DialectRefusal(f"{piece} in a regular expression has not been compared with Hive")
        pieces.append(piece)
    translated = "".join(pieces)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(re.sub(r"\\x\{(\w+)\}", lambda code: rf"\U{code[1]:0>8}", translated))
    except (re.error, OverflowError) as error:
        raise Refusal(f"'{java}' is not a regular expression: {getattr(error, 'msg', error)}") from error
    return Regex(
        text(translated).sql, parsed.state.groups - 1, not parsed.getwidth()[0], tuple(doubts.items())
    )


def replacement(java: str, groups: int) -> str:
    def piece(match: re.Match[str]) -> str:
        if match[0] in ("$", "\\") or (match[1] and (int(match[1][0]) > groups or groups > 9)):
            raise Refusal(f"the replacement '{java}' has a {match[0]} that refers to nothing")
        return rf"\{match[1]}" if match[1] else match[2].replace("\\", r"\\")

    return text(re.sub(r"(?s)\$([0-9])|\\(.)|[$\\]", piece, java)).sql


def like(value: Value, pattern: Value) -> str:
    if not isinstance(pattern.literal, str):
        return helper("like", value.sql, pattern.sql)
    if not (translated := like_to_regex(pattern.literal, "(?s:.)", lambda letter: rf"\x{{{ord(letter):x}}}")):
        return f"({value.sql} LIKE {pattern.sql})"
    return f"regexp_full_match({value.sql}, {text(translated).sql})"


def like_to_regex(pattern: str, any_character: str, escape: Callable[[str], str]) -> str | None:
    """Convert a LIKE pattern, or return None if the engine's own LIKE already gives Hive's result."""
    if re.fullmatch(r"%?[^%_\\]*%?", pattern):
        return None
    pieces = re.findall(r"(?s)\\[%_]|.", pattern)
    # Hive lets % match a line break only at the ends of a pattern with no other wildcards.
    one = any_character if "_" not in pieces and "%" not in pieces[1:-1] else f"[^{LINE_BREAKS}]"
    return "".join({"%": f"{one}*", "_": one}.get(piece) or escape(piece[-1]) for piece in pieces)
