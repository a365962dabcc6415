"""The names of time zones that mean the same to Java and to DuckDB."""

from functools import cache
from zoneinfo import available_timezones


@cache
def is_timezone(name: str) -> bool:
    """Abbreviations such as EST are left out: their rules differ between versions of the tz database."""
    return name in ("UTC", "GMT", "PRC", "Japan", "Singapore", "Hongkong") or (
        "/" in name and name in available_timezones()
    )
