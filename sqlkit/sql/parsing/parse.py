"""Parse SQL text into sqlglot trees. Errors carry the file, line and column."""

import logging
import re
from contextlib import suppress
from typing import cast

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser
from sqlglot.tokens import Token, TokenType

from sqlkit.errors import InputError
from sqlkit.sql.parsing.grammar import HiveQLParser

PARAMETER = re.compile(r"\$\{(?:(?:hivevar|hiveconf):)?([A-Za-z_][\w.]*)\}")
MAX_SQL_CHARACTERS = 1_000_000
_MAX_COMMENT_DEPTH = 8


def _block_comment_pattern(depth: int = 1) -> str:
    """Match a `/* */` comment as sqlglot does, with the comments inside it."""
    parts = [r"[^*/]++", r"\*(?!/)", r"/(?!\*)"]
    if depth > 1:
        # sqlglot reads `*/*` as the end of one inner comment and the start of another.
        parts.append(r"\*/\*/?+")
    if depth < _MAX_COMMENT_DEPTH:
        parts.append(_block_comment_pattern(depth + 1))
    return rf"/\*/?+(?:{'|'.join(parts)})*+\*/"


SQLGLOT_COMMENT = rf"--[^\n]*|{_block_comment_pattern()}"
COMMENT = rf"{SQLGLOT_COMMENT}|/\*.*?\*/"
"""Also matches a comment whose inner `/*` is never closed, such as `/* reads landing/*.csv */`."""
# sqlglot logs a warning for each statement that it does not know. Users get our error instead.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def parse_script(
    text: str, origin: str, parser: type[Parser] = HiveQLParser, dialect: str = "hive"
) -> list[exp.Expr]:
    """Parse every statement of `text`. `origin` names the file in errors."""
    require_allowed_length(text, origin)
    try:
        trees = parser(dialect=dialect).parse(tokenize(text, dialect), text)
    except TokenError as error:
        raise unclosed_error(text, origin, _unreadable_offset(text, dialect)) from error
    except ParseError as error:
        raise _input_error(error, origin) from error
    except RecursionError as error:
        raise InputError("the SQL is nested too deeply.", file=origin) from error
    return [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]


def parse_query(
    text: str, origin: str, parser: type[Parser] = HiveQLParser, dialect: str = "hive"
) -> exp.Query:
    """Parse exactly one SELECT, and drop its comments."""
    trees = parse_script(text, origin, parser, dialect)
    if len(trees) != 1:
        raise InputError(f"expected one SELECT, found {len(trees)} statements.", file=origin)
    query = trees[0]
    if not isinstance(query, exp.Query) or query.find(exp.DML, exp.DDL, exp.Into):
        raise InputError("only a SELECT can run here; it reads and never writes.", file=origin)
    for node in query.walk():
        node.comments = None
    return cast(exp.Query, query.unnest()) if isinstance(query, exp.Subquery) else query


def parse_expression(text: str, origin: str, parser: type[Parser] = HiveQLParser) -> exp.Expr:
    trees = parse_script(text, origin, parser)
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition):
        raise InputError(f"'{text}' is not an SQL expression.", file=origin)
    return trees[0]


def tokenize(text: str, dialect: str) -> list[Token]:
    """Tokenize `text`, with the name in `${a.b}` as one token. sqlglot would split it at a dot or keyword."""
    joined: list[Token] = []
    skip_before = 0
    for token in Dialect.get_or_raise(dialect).tokenize(text):
        if token.start < skip_before:
            continue
        if token.text != "$" or not (match := PARAMETER.match(text, token.start)):
            joined.append(token)
            continue
        skip_before = match.end()
        kinds = (TokenType.PARAMETER, TokenType.L_BRACE, TokenType.VAR, TokenType.R_BRACE)
        place = token.line, token.col + len(match[0]) - 1, token.start, skip_before - 1
        joined += [Token(*part, *place) for part in zip(kinds, ("$", "{", match[1], "}"), strict=True)]
    return joined


def require_allowed_length(text: str, origin: str) -> None:
    if len(text) > MAX_SQL_CHARACTERS:
        raise InputError(f"the SQL is longer than {MAX_SQL_CHARACTERS:,} characters.", file=origin)


def unclosed_error(text: str, origin: str, offset: int) -> InputError:
    what = "comment" if text.startswith("/*", offset) else "quote"
    return error_at_offset(f"this {what} is never closed.", origin, text, offset)


def error_at_offset(message: str, origin: str, text: str, offset: int) -> InputError:
    line, column = line_and_column(text, offset)
    return InputError(message, file=origin, line=line, column=column)


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def _unreadable_offset(text: str, dialect: str) -> int:
    """Return where the token starts that sqlglot cannot read. Its own error does not say."""
    tokenizer = Dialect.get_or_raise(dialect).tokenizer()
    with suppress(TokenError):
        tokenizer.tokenize(text)
    space_and_comments = re.compile(rf"(?:\s++|{SQLGLOT_COMMENT})*+")
    skipped = space_and_comments.match(text, tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0)
    assert skipped
    return skipped.end()


def _input_error(error: ParseError, origin: str) -> InputError:
    if not error.errors:
        return InputError(str(error), file=origin)
    first = error.errors[0]
    near = first["highlight"] or ""
    cause = first["description"]
    # These descriptions are about sqlglot's internals, and would not help a user.
    if "recursion" in cause:
        cause = "the SQL is nested too deeply"
    elif "<" in cause:
        cause = "the SQL is incomplete or out of order"
    column = max(first["col"] - len(near) + 1, 1)
    return InputError(f"{cause} near '{near}'.", file=origin, line=first["line"], column=column)
