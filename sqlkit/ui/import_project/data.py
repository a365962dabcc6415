"""The variables and the report of the Import jobs page."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlkit.errors import InputError

Report = Sequence[Mapping[str, Any]]
_ORDER = {"refused": 0, "imported": 1, "skipped": 2}


def read_variables(text: str) -> dict[str, str]:
    """Read one NAME=VALUE from each line."""
    variables = {}
    for line in filter(str.strip, text.splitlines()):
        name, equals, value = line.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Write the variable '{line.strip()[:80]}' as NAME=VALUE.")
        variables[name.strip()] = value.strip()
    return variables


def imported_names(report: Report, kind: str) -> set[str]:
    return {row["name"] for row in report if (row["kind"], row["status"]) == (kind, "imported")}


def in_display_order(report: Report) -> list[Mapping[str, Any]]:
    """What needs attention comes first, and then the tasks."""
    return sorted(report, key=lambda row: (_ORDER[row["status"]], row["kind"] != "task"))
