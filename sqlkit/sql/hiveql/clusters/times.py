"""Generate date formatting and parsing, time zone conversions, and interval arithmetic."""

import re

from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.clusters.patterns import escape_regex, string_constant
from sqlkit.sql.hiveql.clusters.target import TargetEngine
from sqlkit.sql.hiveql.date_patterns import split_pattern
from sqlkit.sql.hiveql.times import MONTHS_PER_UNIT, SECONDS_PER_UNIT
from sqlkit.sql.hiveql.values import BIGINT, DATE, STRING, TIMESTAMP, Value
from sqlkit.sql.periods import is_timezone

# These mean the same to Hive's SimpleDateFormat, to Spark's java.time and to Trino's Joda-Time.
_SHARED = re.compile(r"yyyy|yy|M{1,4}|dd?|HH?|hh?|kk?|KK?|mm?|ss?|SSS|a|E{1,4}")
_NUMBERS = {
    "y": "year({t})",
    "Y": "year(@saturday({t}))",
    "w": "@quotient(@day_of_year(@saturday({t})) + 6, 7)",
    "W": "@quotient(day({t}) + 12 - @weekday({t}) % 7, 7)",
    "F": "@quotient(day({t}) + 6, 7)",
    "D": "@day_of_year({t})",
    "u": "@weekday({t})",
    "S": "CAST(@format_time({t}, 'SSS') AS INT)",
}
_FIELDS = {"y": "year", "M": "month", "d": "day", "H": "hour", "h": "hour", "m": "minute", "s": "second"}
_FIELDS["S"] = "fraction"
_MONTH_NAMES = "janfebmaraprmayjunjulaugsepoctnovdec"
_UNIT_SIZES = MONTHS_PER_UNIT | SECONDS_PER_UNIT


def format_time(target: TargetEngine, time: str, pattern: Value) -> Value:
    """Format a time by a Java pattern. `time` is the SQL of a timestamp."""
    parts, shared = [], ""
    for letters, plain in split_pattern(string_constant(target, pattern, "a date pattern")):
        if _SHARED.fullmatch(letters) or (plain and plain in "-/:. "):
            shared += letters or plain
            continue
        parts += [f"@format_time({{t}}, '{shared}')"] * bool(shared)
        shared = ""
        if not letters:
            parts.append("'{}'".format(plain.replace("'", "''")))
        elif letters[0] in _NUMBERS:
            number = f"@text({_NUMBERS[letters[0]]}{' % 100' * (letters == 'YY')})"
            parts.append(
                f"lpad({number}, greatest(length({number}), {len(letters)}), '0')" if letters[1:] else number
            )
        else:
            raise target.refusal(f"{letters} in a date pattern")
    parts += [f"@format_time({{t}}, '{shared}')"] * bool(shared)
    if not any("{t}" in part for part in parts):
        raise target.refusal("a date pattern without a letter")
    return Value(target.fill(f"({' || '.join(parts)})", t=target.helper("gregorian", time)), STRING)


def parse_time(target: TargetEngine, value: Value, pattern: Value) -> Value:
    """Parse text to seconds since 1970. Java ignores text after the pattern."""
    exact, loose = r"\A *", r"\A"
    fields = {
        "year": "'1970'",
        "month": "'1'",
        "day": "'1'",
        **dict.fromkeys(("hour", "minute", "second", "fraction"), "0"),
    }
    pieces, names = list(split_pattern(string_constant(target, pattern, "a date pattern"))), []
    for (letters, plain), (following, _) in zip(pieces, [*pieces[1:], ("", "")], strict=True):
        if not letters:
            exact, loose = exact + escape_regex(plain), loose + escape_regex(plain)
            continue
        name = _FIELDS.get(letters[0])
        if not name or name in names or letters in ("yy", "y") or letters.startswith("MMMM"):
            raise target.refusal(f"{letters} in a pattern to read a time by")
        names.append(name)
        group = f"regexp_extract({{x}}, {{exact}}, {len(names)})"
        if letters == "MMM":
            exact += f"((?i:{'|'.join(re.findall('...', _MONTH_NAMES))}))(?![A-Za-z])"
            loose += r"\s*[A-Za-z]+"
            fields[name] = f"@text(@quotient(@position('{_MONTH_NAMES}', lower({group})) + 2, 3))"
            continue
        width = {"year": "4", "fraction": "1,3"}.get(name, "1,2")
        exact += f"([0-9]{{{len(letters) if following else width}}})"
        loose += r"\s*-?[\p{Nd}∞\x{FFFD}]+(?:E-?\p{Nd}+)?"
        fields[name] = group if name in ("year", "month", "day") else f"CAST({group} AS BIGINT)"
        if letters[0] == "h":
            fields[name] = f"coalesce(nullif({fields[name]}, 12), 0)"
    exact += r"(?![\p{Nd}]|E[\p{Nd}-])" if pieces and pieces[-1][0] else ""
    day = "@gregorian(@rolled_over({year}, {month}, {day}))".format(**fields)
    clock = "{hour} * 3600 + {minute} * 60 + {second}".format(**fields)
    seconds = f"@from_wall_clock(CAST(@days_from(DATE '1970-01-01', {day}) AS BIGINT) * 86400 + {clock})"
    if "fraction" in names:
        # Java drops the milliseconds towards zero.
        seconds = f"@quotient(1000 * {seconds} + {fields['fraction']}, 1000)"
    body = f"CASE WHEN @matches({{x}}, {{exact}}) THEN {seconds} "
    body += "WHEN @matches({x}, {loose}) THEN @unknown('a time that does not fit its pattern', {x}) END"
    return Value(
        target.fill(body, x=value.sql, exact=target.text(exact).sql, loose=target.text(loose).sql), BIGINT
    )


def convert_zone(target: TargetEngine, direction: str, time: Value, zone_name: Value) -> Value:
    """Convert a time between zones. `direction` is from_utc_timestamp or to_utc_timestamp."""
    zone = string_constant(target, zone_name, "a time zone")
    if offset := re.fullmatch(r"GMT([+-])0?(\d|1[0-3])(?::?([0-5]\d))?", zone, re.ASCII):
        zone = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    elif not is_timezone(zone):
        raise target.refusal(f"the time zone '{zone}'")
    moment = target.helper("zoned", cast(target, time, TIMESTAMP).sql)
    return Value(target.helper(direction, moment, target.text(zone).sql), TIMESTAMP)


def add_interval(target: TargetEngine, time: Value, sign: str, count: Value, unit: str) -> Value:
    """Add an interval to a date or a timestamp, or subtract it."""
    unit = unit.upper().removesuffix("S")
    if time.type not in (DATE, TIMESTAMP) or unit not in _UNIT_SIZES:
        raise target.refusal("this interval")
    if isinstance(count.literal, str) and re.fullmatch(r"[+-]?[0-9]{1,9}", count.literal):
        count = target.number(int(count.literal), BIGINT)
    amount = f"({sign} {cast(target, target.coerce('bigint', count), BIGINT).sql} * {_UNIT_SIZES[unit]})"
    start = target.helper("gregorian", cast(target, time, TIMESTAMP).sql)
    moved = target.helper(
        "time_plus_months" if unit in MONTHS_PER_UNIT else "time_plus_seconds", start, amount
    )
    result = Value(target.helper("gregorian", moved), TIMESTAMP)
    return cast(target, result, time.type) if unit in MONTHS_PER_UNIT else result
