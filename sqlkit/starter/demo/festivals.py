"""Mark the demo's festivals as expected, as an analyst would after the first look at its QA."""

from datetime import date, timedelta

from sqlkit.api import Workspace
from sqlkit.checks.check import CheckResult
from sqlkit.qa.expected import add_marks
from sqlkit.sql.periods import ISO_DAY
from sqlkit.starter.demo.orders import FESTIVALS, SPRING_FESTIVAL

_SOURCES = ("ods_order", "ods_order_goods", "ods_evaluation", "ods_refund", "ods_delivery")


def expect_festivals(workspace: Workspace) -> None:
    """The tables that are built from these sources inherit the marks."""
    busy = [day for peak in FESTIVALS for day in _days_around(peak, 3, 2)]
    quiet = _days_around(SPRING_FESTIVAL, 6, 6)
    for source in map(workspace.snapshot().table_range, _SOURCES):
        add_marks(
            source, ISO_DAY, [CheckResult("many_rows", "warn", partitions=busy)], "Shopping festival", True
        )
        # It follows the moon, so its dates differ from year to year.
        add_marks(
            source, ISO_DAY, [CheckResult("few_rows", "warn", partitions=quiet)], "Spring Festival", False
        )


def _days_around(day: date, before: int, after: int) -> list[str]:
    return ISO_DAY.between(day - timedelta(before), day + timedelta(after))
