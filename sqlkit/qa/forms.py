"""The form of a text value, such as a number, a date or an e-mail address."""

from sqlglot import exp

from sqlkit.sql import build

NUMBER = "^-?[0-9]{1,100}([.][0-9]+)?$"
PLACEHOLDERS = (
    *("n/a", "#n/a", "na", "nan", "null", "(null)", "\\n", "none", "nil", "unknown", "undefined", "missing"),
    *("-", "--", "?", "未知", "无", "暂无"),
)
"""Each of these is a form of its own, in any case."""

# The first that matches applies. Java and RE2 read these patterns alike.
_PATTERNS = {
    "a number": NUMBER,
    "a date like 2019-07-26": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$",
    "a time like 2019-07-26 13:00": "^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}[0-9:.]*$",
    "padded with spaces": "^[ \u3000]|[ \u3000]$",
    "garbled text": "\ufffd|[?][?]|[ÃÂ][\u00a0-¿]|[äåæçèé][\u00a0-¿]|锟斤拷",
    "digits with separators": "^[^A-Za-z\u00c0-\ud7ff]*[0-9][^A-Za-z\u00c0-\ud7ff]*$",
    "an e-mail address": "^[^@ ]+@[^@ ]*[a-z]$",
    "in another script": "[\u0370-\ud7ff]",
    "in lower case": "^[^A-Z]*[a-z][^A-Z]*$",
    "in capitals": "^[^a-z]*[A-Z][^a-z]*$",
    "in mixed case": "[A-Za-z]",
}


def matches(text: exp.Expr, pattern: str) -> exp.Expr:
    return exp.RegexpLike(this=text.copy(), expression=build.literal(pattern))


def form_of(text: exp.Expr) -> exp.Expr:
    """Return an expression for the name of a value's form. A name completes "the column is ..."."""
    lower = exp.Lower(this=text.copy())
    branches = [
        exp.If(this=build.is_in(lower.copy(), PLACEHOLDERS), true=lower),
        *(exp.If(this=matches(text, each), true=build.literal(name)) for name, each in _PATTERNS.items()),
    ]
    return exp.Case(ifs=branches, default=build.literal("only symbols"))
