"""Split SQL text into statements, each of which keeps its place in the file."""

import re
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import ClassVar

from sqlglot import exp
from sqlglot.dialects.hive import Hive
from sqlglot.errors import TokenError
from sqlglot.tokens import Token, TokenType

from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import MAX_SQL_CHARACTERS

MOST_STATEMENTS = 5_000


class _Tokenizer(Hive.Tokenizer):
    # Otherwise all that follows a word such as ADD JAR is one token, with no place of its own.
    COMMANDS: ClassVar[set[TokenType]] = set()


@dataclass(frozen=True)
class Statement:
    line: int
    text: str
    """With the comments above it, after as many line breaks as came before those."""
    code: str
    """On one line, without comments."""


def tokens_of(text: str, origin: str) -> list[Token]:
    if len(text) > MAX_SQL_CHARACTERS:
        raise InputError(f"{origin}: the SQL is longer than {MAX_SQL_CHARACTERS:,} characters.")
    tokenizer = _Tokenizer("hive")
    try:
        return tokenizer.tokenize(text)
    except TokenError:
        read = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        line = line_at(text, len(text) - len(text[read:].lstrip()))
        raise InputError(f"{origin}, line {line}: a quote or a comment is never closed.") from None


def split(text: str, origin: str) -> list[Statement]:
    found, start, breaks = [], 0, 0
    for is_end, group in groupby(tokens_of(text, origin), lambda t: t.token_type == TokenType.SEMICOLON):
        tokens = list(group)
        if is_end:
            breaks += text.count("\n", start, tokens[-1].end)
            start = tokens[-1].end + 1
            continue
        gaps = ["", *(" " * (b.start > a.end + 1) for a, b in pairwise(tokens))]
        code = "".join(gap + text[t.start : t.end + 1] for gap, t in zip(gaps, tokens, strict=True))
        line = breaks + text.count("\n", start, tokens[0].start) + 1
        found.append(Statement(line, "\n" * breaks + text[start : tokens[-1].end + 1], code))
        if len(found) > MOST_STATEMENTS:
            raise InputError(f"{origin}, line {line}: a file may hold {MOST_STATEMENTS:,} statements.")
    return found


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_of(node: exp.Expr) -> int:
    """Only names, values and calls know their line, so this is that of the first one in or around `node`."""
    lines = (part.meta["line"] for part in node.dfs() if "line" in part.meta)
    return next(lines, None) or (line_of(node.parent) if node.parent else 1)


def first_line_with(text: str, word: str) -> int:
    found = re.search(rf"(?im)^(?:(?!--).)*?(?<!\w){re.escape(word)}(?!\w)", text)
    return line_at(text, found.start()) if found else 1
