"""Translate Java's regular expressions and LIKE. Spark uses Java's own; Trino's library differs a little."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]

from sqlkit.sql.hiveql.clusters.target import TargetEngine
from sqlkit.sql.hiveql.patterns import ASCII_CLASSES, LINE_BREAKS, like_to_regex
from sqlkit.sql.hiveql.values import Value

# In Java these classes match only ASCII.
_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Z_a-z", **ASCII_CLASSES}
_PIECE = re.compile(r"(?s)\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\p\{\w+\}|\\.|\(\?<?.|\[\^?\]?|&&|.")
_SAME_SYNTAX = re.compile(r"\\([tnrf]|[ -/:-@\[-`{-~])|\(\?(?:[:=!]|<[=!])")


def string_constant(target: TargetEngine, value: Value, what: str) -> str:
    if not isinstance(value.literal, str):
        raise target.refusal(f"{what} that is not a constant")
    return value.literal


def prepare_match(target: TargetEngine, subject: Value, java: str) -> tuple[str, str]:
    """Return the SQL of the text and of the regular expression with which the engine matches as Java does."""
    if target.is_spark:
        return subject.sql, target.text(java).sql
    flags = re.match(r"(\(\?[is]+\))?", java)[0]  # type: ignore[index]
    pieces, doubts, in_class = ["(?i)" * ("i" in flags)], {}, False
    if "i" in flags:
        doubts[r"[ſKßẞİıŉǰ\x{1E96}-\x{1E9A}ﬀ-ﬆ]" if java.isascii() else ""] = "(?i) beyond ASCII"
    for piece in _PIECE.findall(java[len(flags) :]):
        if piece in _CLASSES:
            piece = _CLASSES[piece] if in_class else f"[{_CLASSES[piece]}]"
        elif piece in (r"\D", r"\W", r"\S"):
            piece = f"[^{_CLASSES[piece.lower()]}]"
        elif re.fullmatch(r"\\u[^dD]...|\\u.[0-7]..|\\x..", piece):
            piece = rf"\x{{{piece[2:]}}}"
        elif piece[0] == "\\" and not piece.isascii():
            piece = piece[1]
        elif _SAME_SYNTAX.fullmatch(piece):
            pass
        elif in_class and piece[0] not in "\\[" and piece != "&&":
            in_class = not piece.endswith("]")
        elif piece[0] == "[" and not in_class:
            in_class = True
        elif piece == ".":
            piece = r"[\s\S]" if "s" in flags else f"[^{LINE_BREAKS}]"
        elif piece in ("^", "$"):
            piece = r"\A" if piece == "^" else rf"(?=(?:\r\n|(?<!\r)\n|[{LINE_BREAKS[2:]}])?\z)"
        elif piece in (r"\b", r"\B"):
            doubts[r"[^\x00-\x7f]"] = f"{piece} beyond ASCII"
        elif (len(piece) > 1 and (in_class or piece != "&&")) or piece == "[":
            raise target.refusal(f"{piece} in a regular expression")
        pieces.append(piece)
    sql = subject.sql
    for pattern, reason in doubts.items():
        sql = target.helper("unless_matching", sql, target.text(pattern).sql, target.text(reason).sql)
    return sql, target.text("".join(pieces)).sql


def may_be_empty(java: str, group: int = 0) -> bool:
    """Return whether the pattern, or one of its groups, can match empty text. True if that is not known."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(re.sub(r"\\p\{\w+\}", "a", java))
        return not (parsed.state.groupwidths[group] if group else parsed.getwidth())[0]
    except (re.error, OverflowError, IndexError):
        return True


def like(target: TargetEngine, value: Value, pattern: Value) -> str:
    if not isinstance(pattern.literal, str):
        return target.helper("like", value.sql, pattern.sql)
    if not (regex := like_to_regex(pattern.literal, r"[\s\S]", escape_regex)):
        return f"({value.sql} LIKE {pattern.sql})"
    return target.helper("matches", value.sql, target.text(rf"\A{regex}\z").sql)


def escape_regex(text: str) -> str:
    return "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in text)
