"""Find uses of the clock and of random numbers in a query.

A task must return the same rows whenever it runs. Otherwise no preview, backfill or check could be
trusted.
"""

from collections.abc import Iterator

from sqlglot import exp, tokenize
from sqlglot.tokens import TokenType

_CLOCK = "reads the clock, so a backfill would differ from the day's own run. Use the partition's parameter."
_RANDOM = "gives other rows on every run. Use a hash of the row's key."
_CALLS = {
    name: cause
    for cause, names in {
        _CLOCK: "current_date current_timestamp current_time current_datetime curdate curtime now today "
        "getdate sysdate systimestamp localtime localtimestamp utc_date utc_time utc_timestamp "
        "get_current_time get_current_timestamp current_localtime current_localtimestamp "
        "transaction_timestamp current_timezone",
        _RANDOM: "rand randn random randstr secure_rand secure_random uniform uuid uuidv4 uuidv7 shuffle "
        "monotonically_increasing_id spark_partition_id surrogate_key",
        "can call any Java method, the clock and random numbers too. Use an SQL function.": "reflect "
        "reflect2 try_reflect java_method",
    }.items()
    for name in names.split()
}
_CLOCK_WITHOUT_ARGUMENTS = ("unix_timestamp", "to_unix_timestamp")
# Spark reads these as times.
_CLOCK_WORDS = ("now", "today", "yesterday", "tomorrow")
_CASTS_TO_TIME = ("date", "timestamp", "to_date", "to_timestamp")
_KEYWORDS = {TokenType.CURRENT_DATE: exp.CurrentDate, TokenType.CURRENT_TIMESTAMP: exp.CurrentTimestamp}


def find_nondeterminism(
    query: exp.Expr, text: str = "", dialect: str = "hive"
) -> Iterator[tuple[int | None, str]]:
    """Yield each use's line and description. `text` is needed for the line of a bare current_date."""
    for node in query.dfs():
        if problem := _describe_problem(node):
            tokens = tokenize(text, dialect)
            keywords = [token.line for token in tokens if _KEYWORDS.get(token.token_type) is type(node)]
            yield from ((line, problem) for line in keywords)
            if not keywords:
                yield _line(node), problem


def _describe_problem(node: exp.Expr) -> str | None:
    if isinstance(node, exp.TableSample):
        is_random = any(_CALLS.get(_name(call)) == _RANDOM for call in node.find_all(exp.Func))
        by_column = node.args.get("bucket_numerator") and not is_random
        return None if by_column else f"this TABLESAMPLE {_RANDOM}"
    if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        return _clock_word(node.this)
    if not isinstance(node, exp.Func) or isinstance(node.parent, exp.TableSample):
        return None
    name = _name(node)
    if isinstance(node, exp.Anonymous) and name in _CASTS_TO_TIME and len(node.expressions) == 1:
        return _clock_word(node.expressions[0])
    if name in _CLOCK_WITHOUT_ARGUMENTS and not node.expressions:
        return f"{name}() {_CLOCK}"
    # sqlglot fills in the missing argument.
    if isinstance(node, exp.CurrentTimestamp) and isinstance(node.parent, exp.StrToUnix):
        return f"unix_timestamp() {_CLOCK}"
    return f"{name}() {_CALLS[name]}" if name in _CALLS else None


def _name(call: exp.Func) -> str:
    return (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()


def _clock_word(value: exp.Expr) -> str | None:
    word = value.name.strip().lower() if value.is_string else ""
    return f"'{word}' {_CLOCK}" if word in _CLOCK_WORDS else None


def _line(node: exp.Expr) -> int | None:
    near = node.parent if isinstance(node.parent, exp.StrToUnix) else node
    return next((part.meta["line"] for part in near.dfs() if "line" in part.meta), None)
