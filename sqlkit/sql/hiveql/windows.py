"""The parts of OVER (…)."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlkit.sql.hiveql.refusals import only, uncompared
from sqlkit.sql.hiveql.templates import helper
from sqlkit.sql.hiveql.values import DATE, TIMESTAMP, Refusal, Value, in_hive
from sqlkit.sql.types import is_number

WHOLE_PARTITION = "BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
_TOKEN = r"""'[^']*'|"[^"]*"|\b(?:random|uuid)\(\)|\berror\(|[()]"""


def parts_of(node: exp.Window, named: Mapping[str, exp.Window], seen: tuple[str, ...] = ()) -> dict:
    """A window's own clauses, over those of the WINDOW that it names."""
    own = {key: part for key, part in node.args.items() if part}
    if not (name := node.alias.lower()):
        return own
    if name not in named or name in seen:
        raise Refusal(f"there is no WINDOW {name}")
    return parts_of(named[name], named, (*seen, name)) | own


def frame_of(frame: exp.Expr) -> str:
    only(frame, "kind", "start", "start_side", "end", "end_side")
    bounds = []
    for end in ("start", "end"):
        bound, side = frame.args.get(end) or "CURRENT ROW", frame.args.get(f"{end}_side")
        spelt = (bound if isinstance(bound, str) else bound.sql()).upper()
        if not re.fullmatch(r"UNBOUNDED|CURRENT ROW|[1-9][0-9]*", spelt):
            raise Refusal("a window's bound is UNBOUNDED, CURRENT ROW or a whole number above 0")
        bounds.append(f"{spelt} {side.upper()}" if side else spelt)
    if (kind := frame.args["kind"].upper()) not in ("ROWS", "RANGE"):
        raise uncompared(frame)
    return f"{kind} BETWEEN {bounds[0]} AND {bounds[1]}"


def measures_distance(frame: str) -> bool:
    return frame.startswith("RANGE") and any(map(str.isdigit, frame))


def range_key(value: Value) -> str:
    """The number by which a RANGE frame measures: days for a date, and seconds for a timestamp."""
    if value.type in (DATE, TIMESTAMP):
        return helper("day_count" if value.type == DATE else "second_count", value.sql)
    if not is_number(value.type):
        raise Refusal(
            f"RANGE with a distance needs a number, a date or a timestamp, not {in_hive(value.type)}"
        )
    return value.sql


def steady(keys: str, group_keys: Sequence[str]) -> str:
    """DuckDB takes no volatile function in a window's keys, so each error() becomes a cast that fails.

    A key of the GROUP BY is known by its text, and stays as it is.
    """
    kept = [re.escape(key) for key in sorted(group_keys, key=len, reverse=True) if "error(" in key]
    closers = []

    def rewritten(found: re.Match[str]) -> str:
        match found[0]:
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
        return found[0]

    return re.sub("|".join([*kept, _TOKEN]), rewritten, keys)
