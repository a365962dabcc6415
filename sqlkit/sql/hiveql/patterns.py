"""Java's regular expressions and LIKE, in the terms of DuckDB's RE2."""

import re
import warnings
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]

from sqlkit.sql.hiveql.templates import helper
from sqlkit.sql.hiveql.values import Refusal, Value, text

_BREAKS = r"\n\r\x{85}\x{2028}\x{2029}"
_CLASSES = {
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
    sql: str
    groups: int
    matches_nothing: bool
    """It can match an empty stretch of text, past which Java and RE2 go on in different ways."""
    doubts: tuple[tuple[str, str], ...]
    """Patterns of texts on which the two disagree, each with its reason."""

    def subject(self, value: Value) -> str:
        sql = value.sql
        for pattern, reason in self.doubts:
            sql = helper("unless_matching", sql, text(pattern).sql, text(reason).sql)
        return sql


def regex_of(pattern: Value) -> Regex:
    """One that is not constant is checked for each row, and must be plain text."""
    if isinstance(pattern.literal, str):
        return regex(pattern.literal)
    return Regex(helper("plain_pattern", pattern.sql), 0, False, ())


def regex(java: str) -> Regex:
    flags = re.match(r"(\(\?[is]+\))?", java)[0]  # type: ignore[index]
    pieces, doubts, in_class = [flags], {}, False
    if "i" in flags:
        doubts["[ſK]" if java.isascii() else ""] = "(?i) beyond ASCII"
    for piece in _PIECE.findall(java[len(flags) :]):
        if piece in _CLASSES:
            piece = _CLASSES[piece] if in_class else f"[{_CLASSES[piece]}]"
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
                raise Refusal(f"{piece} within [ ] has not been compared with Hive")
            in_class = piece != "]" and not piece.endswith("]")
        elif piece[0] == "[":
            in_class = True
        elif piece in (".", r"\S"):
            piece = r"[^\t-\r ]" if piece != "." else "." if "s" in flags else f"[^{_BREAKS}]"
        elif piece == "$":
            doubts[f"[{_BREAKS}]$"] = "$ before a last line break"
        elif piece in (r"\b", r"\B"):
            doubts[r"[^\x00-\x7f]"] = f"{piece} beyond ASCII"
        elif len(piece) > 1 and piece not in ("(?:", "&&"):
            raise Refusal(f"{piece} in a regular expression has not been compared with Hive")
        pieces.append(piece)
    spelt = "".join(pieces)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(re.sub(r"\\x\{(\w+)\}", lambda code: rf"\U{code[1]:0>8}", spelt))
    except (re.error, OverflowError) as error:
        raise Refusal(f"'{java}' is no regular expression: {getattr(error, 'msg', error)}") from None
    return Regex(text(spelt).sql, parsed.state.groups - 1, not parsed.getwidth()[0], tuple(doubts.items()))


def replacement(java: str, groups: int) -> str:
    def piece(found: re.Match[str]) -> str:
        if found[0] in ("$", "\\") or (found[1] and (int(found[1][0]) > groups or groups > 9)):
            raise Refusal(f"the replacement '{java}' has a {found[0]} that stands for nothing")
        return rf"\{found[1]}" if found[1] else found[2].replace("\\", r"\\")

    return text(re.sub(r"(?s)\$([0-9])|\\(.)|[$\\]", piece, java)).sql


def like(value: Value, pattern: Value) -> str:
    if not isinstance(pattern.literal, str):
        return helper("like", value.sql, pattern.sql)
    if re.fullmatch(r"%?[^%_\\]*%?", pattern.literal):
        return f"({value.sql} LIKE {pattern.sql})"
    pieces = re.findall(r"(?s)\\[%_]|.", pattern.literal)
    # Only at the ends of a pattern without other wildcards does Hive let % pass a line break.
    one = "(?s:.)" if "_" not in pieces and "%" not in pieces[1:-1] else f"[^{_BREAKS}]"
    spelt = ({"%": f"{one}*", "_": one}.get(piece) or rf"\x{{{ord(piece[-1]):x}}}" for piece in pieces)
    return f"regexp_full_match({value.sql}, {text(''.join(spelt)).sql})"
