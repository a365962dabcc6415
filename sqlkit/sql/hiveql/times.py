"""The functions of days and times whose SQL depends on their arguments, and intervals."""

import re
from decimal import Decimal
from functools import partial

from sqlkit.sql.hiveql import date_patterns
from sqlkit.sql.hiveql.casts import cast
from sqlkit.sql.hiveql.registry import FUNCTIONS, constant, named
from sqlkit.sql.hiveql.templates import helper, read_as, require
from sqlkit.sql.hiveql.values import (
    BIGINT,
    DATE,
    TIMESTAMP,
    Refusal,
    Value,
    in_hive,
    number,
    text,
)
from sqlkit.sql.periods import is_timezone

_USUAL = text("yyyy-MM-dd HH:mm:ss")
_MONTHS = {"YEAR": 12, "MONTH": 1}
_SECONDS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
# Java's own short names. CST is Chicago's time there, not China's.
_SHORT_ZONES = {"PST": "America/Los_Angeles", "CST": "America/Chicago", "EST": "GMT-5", "MST": "GMT-7"}
_SHORT_ZONES |= {"CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "IST": "Asia/Kolkata"}


@named("date_format", constants_from=1)
def _date_format(time: Value, pattern: Value) -> Value:
    moment = require("moment", time, "date_format()").sql
    return date_patterns.formatted(moment, helper("instant", moment), constant(pattern, "a date pattern"))


@named("from_unixtime", constants_from=1)
def _from_unixtime(seconds: Value, pattern: Value = _USUAL) -> Value:
    instant = f"epoch_ms({cast(require('bigint', seconds, 'from_unixtime()'), BIGINT).sql} * 1000)"
    return date_patterns.formatted(helper("local", instant), instant, constant(pattern, "a date pattern"))


@named("unix_timestamp", "to_unix_timestamp", constants_from=1)
def _unix_timestamp(time: Value | None = None, pattern: Value = _USUAL) -> Value:
    if time is None:
        return Value("CAST(floor(epoch(now())) AS BIGINT)", BIGINT)
    if given := read_as("string", time):
        return date_patterns.parsed(given, constant(pattern, "a date pattern"))
    return cast(require("moment", time, "unix_timestamp()"), BIGINT)


def _floored(unit: str, time: Value) -> Value:
    moment = cast(require("timestamp", time, f"floor_{unit}()"), TIMESTAMP)
    sql = f"CAST(date_trunc('{unit}', {helper('gregorian', moment.sql)}) AS TIMESTAMP)"
    return Value(helper("existing", sql), TIMESTAMP)


for _unit in ("year", "quarter", "month", "week", "day", "hour", "minute", "second"):
    FUNCTIONS[f"floor_{_unit}"] = partial(_floored, _unit)


@named("from_utc_timestamp", constants_from=1)
def _from_utc(time: Value, name: Value) -> Value:
    return _in_other_zone(time, name, "from_utc", "+")


@named("to_utc_timestamp", constants_from=1)
def _to_utc(time: Value, name: Value) -> Value:
    return _in_other_zone(time, name, "to_utc", "-")


def _in_other_zone(time: Value, name: Value, conversion: str, sign: str) -> Value:
    moment, given = cast(time, TIMESTAMP).sql, name.literal
    given = _SHORT_ZONES.get(given, given) if isinstance(given, str) else None
    if given is None:
        sql = helper(conversion, moment, helper("zone_name", require("string", name, "a time zone").sql))
    elif offset := re.fullmatch(r"UTC|GMT(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?)?", given, re.ASCII):
        minutes = (int(offset[2] or 0) * 60 + int(offset[3] or 0)) * (-1 if offset[1] == "-" else 1)
        sql = f"({helper('gregorian', moment)} {sign} to_minutes({minutes}))"
    elif is_timezone(given):
        sql = helper(conversion, moment, text(given).sql)
    else:
        raise Refusal(
            f"Hive would not know the time zone '{given}', and take GMT. "
            "Name it as in 'Asia/Shanghai' or 'GMT+8'"
        )
    return Value(helper("existing", sql), TIMESTAMP)


def shifted(time: Value, sign: str, count: Value, unit: str) -> Value:
    """A day or a time, plus or minus an interval. A day is 24 hours, even when the clocks change."""
    if time.type not in (DATE, TIMESTAMP):
        raise Refusal(f"an interval goes with a date or a timestamp, not with {in_hive(time.type)}")
    is_months, steps = _steps(count, " ".join(word.removesuffix("S") for word in unit.upper().split()))
    interval = f"to_months(CAST({steps} AS INT))" if is_months else f"to_microseconds({steps})"
    start = helper("gregorian", time.sql)
    if is_months and time.type == DATE:
        return cast(Value(helper("gregorian", f"({start} {sign} {interval})"), TIMESTAMP), DATE)
    moved = f"({helper('instant', f'CAST({start} AS TIMESTAMP)')} {sign} {interval})"
    return Value(helper("gregorian", helper("local", moved)), TIMESTAMP)


def _steps(count: Value, unit: str) -> tuple[bool, str]:
    """Whether an interval counts months or microseconds, and the SQL of how many."""
    given = count.literal if isinstance(count.literal, str) else ""
    direction = -1 if given.startswith("-") else 1
    if unit == "YEAR TO MONTH" and (found := re.fullmatch(r"[+-]?([0-9]{1,4})-(0?[0-9]|1[01])", given)):
        return True, number(direction * (int(found[1]) * 12 + int(found[2]))).sql
    clock = r"[+-]?(\d{1,7}) ([01]?\d|2[0-3]):([0-5]?\d):([0-5]?\d(?:\.\d{1,6})?)"
    if unit == "DAY TO SECOND" and (found := re.fullmatch(clock, given, re.ASCII)):
        seconds = sum(
            Decimal(part) * each for part, each in zip(found.groups(), _SECONDS.values(), strict=True)
        )
        return False, number(int(direction * seconds * 10**6), BIGINT).sql
    if unit == "SECOND" and re.fullmatch(r"[+-]?[0-9]{1,9}\.[0-9]{1,6}", given):
        return False, number(int(Decimal(given) * 10**6), BIGINT).sql
    if unit not in _MONTHS | _SECONDS:
        raise Refusal(f"this interval of {unit} has not been compared with Hive")
    if re.fullmatch(r"[+-]?[0-9]{1,9}", given):
        count = number(int(given))
    size = _MONTHS.get(unit) or _SECONDS[unit] * 10**6
    return unit in _MONTHS, f"CAST({require('bigint', count, 'INTERVAL').sql} AS BIGINT) * {size}"
