"""Time zones, as far as they mean the same to Java and to DuckDB."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones


@cache
def is_timezone(name: str) -> bool:
    """Abbreviations such as EST are left out: their rules differ between versions of the tz database."""
    return name in ("UTC", "GMT", "PRC", "Japan", "Singapore", "Hongkong") or (
        "/" in name and name in available_timezones()
    )


@cache
def standard_offset(name: str) -> int:
    """Seconds ahead of UTC in winter, which is what Java takes for all times before 1900."""
    return int(
        min(
            datetime(2037, month, 1, tzinfo=ZoneInfo(name)).utcoffset() or timedelta() for month in (1, 7)
        ).total_seconds()
    )
