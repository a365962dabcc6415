"""Keep sensitive values out of messages.

Work on a sensitive table runs under `redacting`. Code that quotes a value in a message calls `is_redacting`
first, so the value is gone before the text can reach the ledger, a log, a webhook or a page.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError

from sqlkit.errors import Error
from sqlkit.project.project import Project
from sqlkit.sql.tables import sensitive_columns

MASK = "••••••"
EVERY_COLUMN = "*"
"""In a set of sensitive column names, it means that any column may be sensitive."""
P = ParamSpec("P")
T = TypeVar("T")
_ColumnNames = Callable[[], frozenset[str]]
_hidden_columns: ContextVar[_ColumnNames] = ContextVar("hidden", default=frozenset)

# These errors are about the SQL, the account or the machine, and quote no row.
_QUOTES_NO_ROW = re.compile(
    r"^(Binder|Catalog|Parser|IO|Out of Memory|Permission|TransactionContext) Error: |^line \d+:\d+: "
    r"|Error while compiling statement|\b(Analysis|ExtendedAnalysis|Semantic|AccessControl)Exception"
    r"|^(Access Denied|Permission denied)|\[PARSE_SYNTAX_ERROR\]"
)
_ENDING = re.compile(r"( when casting from source column \S+| \([A-Z_]+\))?$")
_VALUE = re.compile(
    r"""
    (?P<kept> (?:type|to)\ "[A-Z_]+(?:\([\d,]+\))?" | [A-Za-z]\(\d+(?:,\ ?\d+)?\)
      | (?:code|byte|position)\ \d+ | (?:Error|Exception|failure|\)|\]):\  )
    # To the last quote, since a value may hold one.
    | (?<!\w)'(?:.*'|.*) | "(?:.*"|.*) | \{.*
    | (?P<colon>:\s)
    | (?<![\w.])(?<!\w-)-?\d(?:[\w.:+-]*\w)?
    """,
    re.VERBOSE | re.DOTALL,
)


def redacting(columns: Callable[[], Iterable[str]]) -> AbstractContextManager[None]:
    """Hide the values of sensitive columns in the block. `columns` is called only if a message needs it."""
    outer = _hidden_columns.get()
    return _hiding(cache(lambda: outer() | {name.lower() for name in columns()}))


def redacting_all(project: Project) -> AbstractContextManager[None]:
    """Hide values if any table has a sensitive column. Use it for work that may read any table."""
    return redacting(lambda: (name for table in project.tables.values() for name in sensitive_columns(table)))


def redacting_only(*names: str) -> AbstractContextManager[None]:
    """Narrow an outer `redacting` to these columns, for a block that handles no other column's values."""
    outer = _hidden_columns.get()
    return _hiding(lambda: outer() & {EVERY_COLUMN, *map(str.lower, names)})


def is_redacting() -> bool:
    """Return whether a message must leave out values here."""
    return bool(_hidden_columns.get()())


def redact_value(value: str) -> str:
    return MASK if is_redacting() else value


def with_redaction(work: Callable[P, T]) -> Callable[P, T]:
    """Wrap `work` for another thread, so that it hides the same columns as this thread."""
    names = _hidden_columns.get()

    @wraps(work)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> T:
        with _hiding(names):
            return work(*arguments, **options)

    return wrapper


def redact_message(message: str, whole: str = "") -> str:
    """Return an engine's or a library's message, with everything masked that could be a value.

    The message does not say which column a value is from, so all of these are masked: quoted text, numbers,
    a row in braces, and what follows a colon. If `message` is an excerpt, `whole` is the full text.
    """
    if _QUOTES_NO_ROW.search(whole or message) or not is_redacting():
        return message
    ending = _ENDING.search(message)
    assert ending
    text, pieces, position = message[: ending.start()], [], 0
    while match := _VALUE.search(text, position):
        pieces += [text[position : match.start()], match["kept"] or (f": {MASK}" if match["colon"] else MASK)]
        position = len(text) if match["colon"] else match.end()
    # DuckDB repeats a value on a line of its own.
    return "".join([*pieces, text[position:]]).partition("\n")[0] + ending[0]


def redact_causes(error: BaseException) -> None:
    """Mask the library's exception that caused `error`, so that a traceback does not print its message."""
    while isinstance(cause := _printed_cause(error), Error):
        error = cause
    if cause is None:
        return
    with suppress(Error):
        if not is_redacting():
            return
    error.__cause__ = Error(f"{type(cause).__name__}: {MASK}").with_traceback(cause.__traceback__)


def _printed_cause(error: BaseException) -> BaseException | None:
    """Return the exception that a traceback prints above `error`: its cause, or else its context."""
    return error.__cause__ if error.__suppress_context__ else error.__context__


def without_literals(sql: str, dialect: str, keep_short_numbers: bool = True) -> str:
    """Return a statement with its strings and numbers masked. A short number has one or two characters."""
    # Without the bracket, sqlglot would take all that follows a CALL, EXPLAIN or SHOW as one token.
    padded = f"({sql}"
    try:
        tokens = tokenize(padded, dialect)
    except TokenError:
        # The statement was cut short inside a string.
        return re.sub(r"\b\d[\w.]*", MASK, sql.partition("'")[0]) + MASK
    pieces, position = [], 1
    for token in tokens:
        is_number = token.token_type is TokenType.NUMBER and not (keep_short_numbers and len(token.text) <= 2)
        if is_number or token.token_type.name.endswith("STRING"):
            pieces += [padded[position : token.start], f"'{MASK}'"]
            position = token.end + 1
    return "".join([*pieces, padded[position:]])


@contextmanager
def _hiding(names: _ColumnNames) -> Iterator[None]:
    token = _hidden_columns.set(names)
    try:
        yield
    except Error as error:
        redact_causes(error)
        raise
    finally:
        _hidden_columns.reset(token)
