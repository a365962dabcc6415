import pytest

from sqlkit.diff.row_changes import row_changes
from sqlkit.masking import MASK
from sqlkit.tasks import read_task
from tests.tasks.zipper.test_adoption import OPEN, TASK, store
from tests.ui import small


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """The tests share it, since each loads a different table and only previews."""
    return small.build(tmp_path_factory.mktemp("row_changes") / "workspace")


def test_old_and_new_rows_are_paired_by_key(filled, tmp_path):
    kept = [quote for quote in small.DAILY_QUOTES if quote["secID"] != "000002.XSHE"]
    restated = [*kept[:-1], {**kept[-1], "closePrice": 12.00001}, small.quote("2016-01-08", 13)]
    filled.load("sensitop.equd_json_tmp", small.response(tmp_path / "quotes.json", restated))
    report = filled.report(filled.run("stock_reload", "2016", dry_run=True).id)
    found = row_changes(report, filled.engine(), filled.task("stock_reload"), 10)
    assert [(c.verb, c.values["closePrice"], c.before) for c in found] == [
        ("Removes", 5, {}),
        ("Changes", 12.00001, {"closePrice": 12}),
        ("Adds", 13, {}),
    ]
    assert row_changes(report, filled.engine(), filled.task("stock_reload"), 2) == found[:2]


def test_a_merge_closes_one_version_and_opens_the_next(filled):
    small.load(filled, "biz_emp", [small.change("2021-01-06", "11", "Bob", "clerk")])
    report = filled.report(filled.run("employee_zipper", "20210106", dry_run=True).id)
    found = row_changes(report, filled.engine(), filled.task("employee_zipper"), 10)
    assert [(c.verb, c.values["emp_posi"], list(c.before)) for c in found] == [
        ("Closes", None, ["end_date"]),
        ("Opens", "clerk", []),
    ]
    masked = row_changes(report, filled.engine(), filled.task("employee_zipper"), 10, ["end_date"])
    assert [(c.verb, c.before) for c in masked] == [("Changes", {"end_date": MASK}), ("Opens", {})]


def test_a_repair_removes_one_copy_of_a_doubled_row(ws):
    store(ws, ("A", 1, OPEN), ("A", 1, OPEN))
    report = ws.report(ws.repair(TASK, dry_run=True).id)
    found = row_changes(report, ws.engine(), read_task(ws.project(), TASK), 10)
    assert ([change.verb for change in found], report.run.removed) == (["Removes"], 1)
