"""Java's date patterns, time zones, and days plus intervals."""

import re

from sqlkit.sql.hiveql.clusters.operators import cast
from sqlkit.sql.hiveql.clusters.patterns import constant, literally
from sqlkit.sql.hiveql.clusters.target import Target
from sqlkit.sql.hiveql.date_patterns import pieces_of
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
_MONTHS = {"YEAR": 12, "MONTH": 1}
_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}


def formatted(target: Target, time: str, pattern: Value) -> Value:
    """`time` is the SQL of a timestamp."""
    parts, shared = [], ""
    for letters, plain in pieces_of(constant(target, pattern, "a date pattern")):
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
            raise target.unknown(f"{letters} in a date pattern")
    parts += [f"@format_time({{t}}, '{shared}')"] * bool(shared)
    if not any("{t}" in part for part in parts):
        raise target.unknown("a date pattern without a letter")
    return Value(target.fill(f"({' || '.join(parts)})", t=target.helper("gregorian", time)), STRING)


def parsed(target: Target, value: Value, pattern: Value) -> Value:
    """Seconds since 1970. Java passes over whatever follows the pattern."""
    exact, loose = r"\A *", r"\A"
    fields = {
        "year": "'1970'",
        "month": "'1'",
        "day": "'1'",
        **dict.fromkeys(("hour", "minute", "second", "fraction"), "0"),
    }
    pieces, seen = list(pieces_of(constant(target, pattern, "a date pattern"))), []
    for (letters, plain), (following, _) in zip(pieces, [*pieces[1:], ("", "")], strict=True):
        if not letters:
            exact, loose = exact + literally(plain), loose + literally(plain)
            continue
        name = _FIELDS.get(letters[0])
        if not name or name in seen or letters in ("yy", "y") or letters.startswith("MMMM"):
            raise target.unknown(f"{letters} in a pattern to read a time by")
        seen.append(name)
        found = f"regexp_extract({{x}}, {{exact}}, {len(seen)})"
        if letters == "MMM":
            exact += f"((?i:{'|'.join(re.findall('...', _MONTH_NAMES))}))(?![A-Za-z])"
            loose += r"\s*[A-Za-z]+"
            fields[name] = f"@text(@quotient(@position('{_MONTH_NAMES}', lower({found})) + 2, 3))"
            continue
        most = {"year": "4", "fraction": "1,3"}.get(name, "1,2")
        exact += f"([0-9]{{{len(letters) if following else most}}})"
        loose += r"\s*-?[\p{Nd}∞\x{FFFD}]+(?:E-?\p{Nd}+)?"
        fields[name] = found if name in ("year", "month", "day") else f"CAST({found} AS BIGINT)"
        if letters[0] == "h":
            fields[name] = f"coalesce(nullif({fields[name]}, 12), 0)"
    exact += r"(?![\p{Nd}]|E[\p{Nd}-])" if pieces and pieces[-1][0] else ""
    day = "@gregorian(@rolled_over({year}, {month}, {day}))".format(**fields)
    clock = "{hour} * 3600 + {minute} * 60 + {second}".format(**fields)
    seconds = f"@from_wall_clock(CAST(@days_from(DATE '1970-01-01', {day}) AS BIGINT) * 86400 + {clock})"
    if "fraction" in seen:
        # Java drops the milliseconds towards zero.
        seconds = f"@quotient(1000 * {seconds} + {fields['fraction']}, 1000)"
    body = f"CASE WHEN @matches({{x}}, {{exact}}) THEN {seconds} "
    body += "WHEN @matches({x}, {loose}) THEN @unknown('a time that does not fit its pattern', {x}) END"
    return Value(
        target.fill(body, x=value.sql, exact=target.text(exact).sql, loose=target.text(loose).sql), BIGINT
    )


def in_zone(target: Target, direction: str, time: Value, given: Value) -> Value:
    """`direction` is from_utc_timestamp or to_utc_timestamp."""
    zone = constant(target, given, "a time zone")
    if offset := re.fullmatch(r"GMT([+-])0?(\d|1[0-3])(?::?([0-5]\d))?", zone, re.ASCII):
        zone = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    elif not is_timezone(zone):
        raise target.unknown(f"the time zone '{zone}'")
    moment = target.helper("zoned", cast(target, time, TIMESTAMP).sql)
    return Value(target.helper(direction, moment, target.text(zone).sql), TIMESTAMP)


def shifted(target: Target, time: Value, sign: str, count: Value, unit: str) -> Value:
    """A day or a time, plus or minus an interval."""
    unit = unit.upper().removesuffix("S")
    if time.type not in (DATE, TIMESTAMP) or unit not in _MONTHS | _SECONDS:
        raise target.unknown("this interval")
    if isinstance(count.literal, str) and re.fullmatch(r"[+-]?[0-9]{1,9}", count.literal):
        count = target.number(int(count.literal), BIGINT)
    steps = (
        f"({sign} {cast(target, target.read('bigint', count), BIGINT).sql} * {(_MONTHS | _SECONDS)[unit]})"
    )
    start = target.helper("gregorian", cast(target, time, TIMESTAMP).sql)
    moved = target.helper("time_plus_months" if unit in _MONTHS else "time_plus_seconds", start, steps)
    checked = Value(target.helper("gregorian", moved), TIMESTAMP)
    return cast(target, checked, time.type) if unit in _MONTHS else checked
