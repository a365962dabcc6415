"""Lasting changes, changes in text, and a preview's warnings are the same on every engine."""

import pytest

from sqlkit.qa.findings import list_findings
from tests.qa.sales import COLUMNS, FINDINGS, day, faulty_sales, sales
from tests.qa.shop import rewrite


def test_a_table_without_partitions_is_judged_by_its_date_column(blank):
    blank.keep_only().write("tables/own.sql", f"create table own.sales ({COLUMNS}, dt string) stored as orc")
    rewrite(blank.ready(), "own.sales", faulty_sales())
    found = list_findings(blank.table_range("own.sales"))
    assert {(each.check, *each.columns): each.partitions for each in found} == FINDINGS
    by_check = {each.check: each for each in found}
    assert by_check["changed_form"].message == f"price is 'n/a' in every row on {day(50)}; usually none is."
    rows = {check: blank.fetch(by_check[check].rows).num_rows for check in ("changed_form", "new_value")}
    assert rows == {"changed_form": 20, "new_value": 400}


@pytest.mark.large
def test_a_preview_is_judged_as_it_would_leave_the_table(blank):
    ddl = f"create table own.sales ({COLUMNS}) partitioned by (dt string) stored as orc"
    blank.keep_only().write("tables/own.sql", ddl)
    rewrite(blank.ready(), "own.sales", sales(range(9)))
    rows = [{**row, "amount": row["amount"] * 100} for row in sales([9])]
    preview = blank.load_rows("own.sales", rows, dry_run=True)
    found = [(each["check"], each["columns"], each["partitions"]) for each in blank.check_preview(preview.id)]
    assert found == [("huge_sum", ["amount"], [day(9)])]
    assert blank.check("own.sales") == []
