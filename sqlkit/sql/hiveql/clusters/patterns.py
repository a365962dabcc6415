"""Java's regular expressions and LIKE. Spark runs Java's own; Trino's library differs in a few ways."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]

from sqlkit.sql.hiveql.clusters.target import Target
from sqlkit.sql.hiveql.values import Value

_BREAKS = r"\n\r\x{85}\x{2028}\x{2029}"
# To Java these are ASCII.
_CLASSES = {
    r"\d": "0-9",
    r"\w": "0-9A-Z_a-z",
    r"\s": r"\t-\r ",
    r"\p{Alpha}": "A-Za-z",
    r"\p{Alnum}": "0-9A-Za-z",
    r"\p{Digit}": "0-9",
    r"\p{Lower}": "a-z",
    r"\p{Upper}": "A-Z",
    r"\p{Punct}": r"!-/:-@\[-`{-~",
    r"\p{Space}": r"\t-\r ",
}
_PIECE = re.compile(r"(?s)\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\p\{\w+\}|\\.|\(\?<?.|\[\^?\]?|&&|.")
_SAME = re.compile(r"\\([tnrf]|[ -/:-@\[-`{-~])|\(\?(?:[:=!]|<[=!])")


def constant(target: Target, value: Value, what: str) -> str:
    if not isinstance(value.literal, str):
        raise target.unknown(f"{what} that is not a constant")
    return value.literal


def prepared(target: Target, subject: Value, java: str) -> tuple[str, str]:
    """The SQL of a text and of a regular expression, with which the engine matches as Java does."""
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
        elif _SAME.fullmatch(piece):
            pass
        elif in_class and piece[0] not in "\\[" and piece != "&&":
            in_class = not piece.endswith("]")
        elif piece[0] == "[" and not in_class:
            in_class = True
        elif piece == ".":
            piece = r"[\s\S]" if "s" in flags else f"[^{_BREAKS}]"
        elif piece in ("^", "$"):
            piece = r"\A" if piece == "^" else rf"(?=(?:\r\n|(?<!\r)\n|[{_BREAKS[2:]}])?\z)"
        elif piece in (r"\b", r"\B"):
            doubts[r"[^\x00-\x7f]"] = f"{piece} beyond ASCII"
        elif (len(piece) > 1 and (in_class or piece != "&&")) or piece == "[":
            raise target.unknown(f"{piece} in a regular expression")
        pieces.append(piece)
    sql = subject.sql
    for pattern, reason in doubts.items():
        sql = target.helper("unless_matching", sql, target.text(pattern).sql, target.text(reason).sql)
    return sql, target.text("".join(pieces)).sql


def may_be_empty(java: str, group: int = 0) -> bool:
    """Whether the whole, or a group, can match no text at all. Where that is not known, it can."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(re.sub(r"\\p\{\w+\}", "a", java))
        return not (parsed.state.groupwidths[group] if group else parsed.getwidth())[0]
    except (re.error, OverflowError, IndexError):
        return True


def like(target: Target, value: Value, pattern: Value) -> str:
    if not isinstance(pattern.literal, str):
        return target.helper("like", value.sql, pattern.sql)
    if re.fullmatch(r"%?[^%_\\]*%?", pattern.literal):
        return f"({value.sql} LIKE {pattern.sql})"
    pieces = re.findall(r"(?s)\\[%_]|.", pattern.literal)
    # Only at the ends of a pattern without other wildcards does Hive let % pass a line break.
    one = r"[\s\S]" if "_" not in pieces and "%" not in pieces[1:-1] else f"[^{_BREAKS}]"
    spelt = ({"%": f"{one}*", "_": one}.get(piece) or literally(piece[-1]) for piece in pieces)
    return target.helper("matches", value.sql, target.text(rf"\A{''.join(spelt)}\z").sql)


def literally(text: str) -> str:
    return "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in text)
