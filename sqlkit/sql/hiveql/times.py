"""Translate intervals, and the date and time functions whose SQL depends on their arguments."""

import re
from decimal import Decimal
from functools import partial

from sqlkit.sql.hiveql import date_patterns
from sqlkit.sql.hiveql.casts import cast
from sqlkit.sql.hiveql.refusals import DialectRefusal, Refusal
from sqlkit.sql.hiveql.registry import FUNCTIONS, register, string_constant
from sqlkit.sql.hiveql.templates import coerce, helper, try_coerce
from sqlkit.sql.hiveql.values import BIGINT, DATE, TIMESTAMP, Value, hive_name, number, text
from sqlkit.sql.periods import is_timezone

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"
UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_DEFAULT = text(DEFAULT_PATTERN)
MONTHS_PER_UNIT = {"YEAR": 12, "MONTH": 1}
SECONDS_PER_UNIT = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
# Java's own short names. CST is Chicago's time there, not China's.
_SHORT_ZONES = {"PST": "America/Los_Angeles", "CST": "America/Chicago", "EST": "GMT-5", "MST": "GMT-7"}
_SHORT_ZONES |= {"CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "IST": "Asia/Kolkata"}


@register("date_format", constants_from=1)
def _date_format(time: Value, pattern: Value) -> Value:
    moment = coerce("moment", time, "date_format()").sql
    return date_patterns.format_time(
        moment, helper("instant", moment), string_constant(pattern, "a date pattern")
    )


@register("from_unixtime", constants_from=1)
def _from_unixtime(seconds: Value, pattern: Value = _DEFAULT) -> Value:
    instant = f"epoch_ms({cast(coerce('bigint', seconds, 'from_unixtime()'), BIGINT).sql} * 1000)"
    return date_patterns.format_time(
        helper("local", instant), instant, string_constant(pattern, "a date pattern")
    )


@register("unix_timestamp", "to_unix_timestamp", constants_from=1)
def _unix_timestamp(time: Value | None = None, pattern: Value = _DEFAULT) -> Value:
    if time is None:
        return Value("CAST(floor(epoch(now())) AS BIGINT)", BIGINT)
    if time_text := try_coerce("string", time):
        return date_patterns.parse_time(time_text, string_constant(pattern, "a date pattern"))
    return cast(coerce("moment", time, "unix_timestamp()"), BIGINT)


def _floor_time(unit: str, time: Value) -> Value:
    moment = cast(coerce("timestamp", time, f"floor_{unit}()"), TIMESTAMP)
    sql = f"CAST(date_trunc('{unit}', {helper('gregorian', moment.sql)}) AS TIMESTAMP)"
    return Value(helper("existing", sql), TIMESTAMP)


for _unit in UNITS:
    FUNCTIONS[f"floor_{_unit}"] = partial(_floor_time, _unit)


@register("from_utc_timestamp", constants_from=1)
def _from_utc(time: Value, name: Value) -> Value:
    return _in_other_zone(time, name, "from_utc", "+")


@register("to_utc_timestamp", constants_from=1)
def _to_utc(time: Value, name: Value) -> Value:
    return _in_other_zone(time, name, "to_utc", "-")


def _in_other_zone(time: Value, name: Value, conversion: str, sign: str) -> Value:
    moment, zone = cast(time, TIMESTAMP).sql, name.literal
    zone = _SHORT_ZONES.get(zone, zone) if isinstance(zone, str) else None
    if zone is None:
        sql = helper(conversion, moment, helper("zone_name", coerce("string", name, "a time zone").sql))
    elif offset := re.fullmatch(r"UTC|GMT(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?)?", zone, re.ASCII):
        minutes = (int(offset[2] or 0) * 60 + int(offset[3] or 0)) * (-1 if offset[1] == "-" else 1)
        sql = f"({helper('gregorian', moment)} {sign} to_minutes({minutes}))"
    elif is_timezone(zone):
        sql = helper(conversion, moment, text(zone).sql)
    else:
        raise DialectRefusal(
            f"Hive would not know the time zone '{zone}', and take GMT. "
            "Name it as in 'Asia/Shanghai' or 'GMT+8'"
        )
    return Value(helper("existing", sql), TIMESTAMP)


def add_interval(time: Value, sign: str, count: Value, unit: str) -> Value:
    """Add or subtract an interval. A day is 24 hours, even when the clocks change."""
    if time.type not in (DATE, TIMESTAMP):
        raise Refusal(f"an interval goes with a date or a timestamp, not with {hive_name(time.type)}")
    is_months, amount = _interval_amount(
        count, " ".join(word.removesuffix("S") for word in unit.upper().split())
    )
    interval = f"to_months(CAST({amount} AS INT))" if is_months else f"to_microseconds({amount})"
    start = helper("gregorian", time.sql)
    if is_months and time.type == DATE:
        return cast(Value(helper("gregorian", f"({start} {sign} {interval})"), TIMESTAMP), DATE)
    moved = f"({helper('instant', f'CAST({start} AS TIMESTAMP)')} {sign} {interval})"
    return Value(helper("gregorian", helper("local", moved)), TIMESTAMP)


def _interval_amount(count: Value, unit: str) -> tuple[bool, str]:
    """Return whether an interval counts months rather than microseconds, and the SQL of the count."""
    literal = count.literal if isinstance(count.literal, str) else ""
    direction = -1 if literal.startswith("-") else 1
    if unit == "YEAR TO MONTH" and (match := re.fullmatch(r"[+-]?([0-9]{1,4})-(0?[0-9]|1[01])", literal)):
        return True, number(direction * (int(match[1]) * 12 + int(match[2]))).sql
    clock = r"[+-]?(\d{1,7}) ([01]?\d|2[0-3]):([0-5]?\d):([0-5]?\d(?:\.\d{1,6})?)"
    if unit == "DAY TO SECOND" and (match := re.fullmatch(clock, literal, re.ASCII)):
        seconds = sum(
            Decimal(part) * size_in_seconds
            for part, size_in_seconds in zip(match.groups(), SECONDS_PER_UNIT.values(), strict=True)
        )
        return False, number(int(direction * seconds * 10**6), BIGINT).sql
    if unit == "SECOND" and re.fullmatch(r"[+-]?[0-9]{1,9}\.[0-9]{1,6}", literal):
        return False, number(int(Decimal(literal) * 10**6), BIGINT).sql
    if unit not in MONTHS_PER_UNIT | SECONDS_PER_UNIT:
        raise DialectRefusal(f"this interval of {unit} has not been compared with Hive")
    if re.fullmatch(r"[+-]?[0-9]{1,9}", literal):
        count = number(int(literal))
    size = MONTHS_PER_UNIT.get(unit) or SECONDS_PER_UNIT[unit] * 10**6
    return unit in MONTHS_PER_UNIT, f"CAST({coerce('bigint', count, 'INTERVAL').sql} AS BIGINT) * {size}"
