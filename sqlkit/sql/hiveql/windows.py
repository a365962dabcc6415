"""Translate the parts of OVER (…)."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlkit.sql.hiveql.refusals import Refusal, allow_only, not_compared
from sqlkit.sql.hiveql.templates import helper
from sqlkit.sql.hiveql.values import DATE, TIMESTAMP, Value, hive_name
from sqlkit.sql.types import is_number

WHOLE_PARTITION = "BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
_TOKEN = r"""'[^']*'|"[^"]*"|\b(?:random|uuid)\(\)|\berror\(|[()]"""


def window_clauses(
    node: exp.Window, definitions: Mapping[str, exp.Window], visited: tuple[str, ...] = ()
) -> dict:
    """Return a window's clauses, merged over those of the WINDOW that it names."""
    clauses = {key: part for key, part in node.args.items() if part}
    if not (name := node.alias.lower()):
        return clauses
    if name not in definitions or name in visited:
        raise Refusal(f"there is no WINDOW {name}")
    return window_clauses(definitions[name], definitions, (*visited, name)) | clauses


def frame_sql(frame: exp.Expr) -> str:
    allow_only(frame, "kind", "start", "start_side", "end", "end_side")
    bounds = []
    for end in ("start", "end"):
        bound, side = frame.args.get(end) or "CURRENT ROW", frame.args.get(f"{end}_side")
        bound_sql = (bound if isinstance(bound, str) else bound.sql()).upper()
        if not re.fullmatch(r"UNBOUNDED|CURRENT ROW|[1-9][0-9]*", bound_sql):
            raise Refusal("a window's bound is UNBOUNDED, CURRENT ROW or a whole number above 0")
        bounds.append(f"{bound_sql} {side.upper()}" if side else bound_sql)
    if (kind := frame.args["kind"].upper()) not in ("ROWS", "RANGE"):
        raise not_compared(frame)
    return f"{kind} BETWEEN {bounds[0]} AND {bounds[1]}"


def measures_distance(frame: str) -> bool:
    """Return whether the frame is a RANGE with a numeric bound."""
    return frame.startswith("RANGE") and any(map(str.isdigit, frame))


def range_key(value: Value) -> str:
    """Return the number that a RANGE frame measures: days for a date, and seconds for a timestamp."""
    if value.type in (DATE, TIMESTAMP):
        return helper("day_count" if value.type == DATE else "second_count", value.sql)
    if not is_number(value.type):
        raise Refusal(
            f"RANGE with a distance needs a number, a date or a timestamp, not {hive_name(value.type)}"
        )
    return value.sql


def without_volatile_calls(keys: str, group_keys: Sequence[str]) -> str:
    """Replace each error() in a window's keys with a failing cast, as DuckDB allows nothing volatile there.

    DuckDB matches a key of the GROUP BY by its text, so such a key is left as it is.
    """
    kept = [re.escape(key) for key in sorted(group_keys, key=len, reverse=True) if "error(" in key]
    closers = []

    def rewrite(token: re.Match[str]) -> str:
        match token[0]:
            case "random()" | "uuid()":
                raise Refusal(
                    "a window cannot be keyed by rand() or uuid() here: make it a column of a subquery"
                )
            case "error(":
                closers.append(" AS BOOLEAN) THEN NULL END")
                return "CASE WHEN CAST("
            case "(":
                closers.append(")")
            case ")":
                return closers.pop()
        return token[0]

    return re.sub("|".join([*kept, _TOKEN]), rewrite, keys)
