import pytest

import sqlkit
from sqlkit.engines import Replacement
from sqlkit.sql.slices import Slice
from tests.support import Bench, change
from tests.tasks.extract.support import EMPLOYEES, delivered, watermark, wrote


def test_everything_up_to_a_day_and_then_each_days_changes(ws, source):
    source.employees(("1", "a", "2019-01-01 10:00:00"), ("2", "a", None), ("3", "a", "2019-07-25 23:59:59"))
    source.employees(("4", "a", "2019-07-26 00:00:00"), ("5", "a", "2019-07-28 23:59:59"))
    source.employees(("6", "a", "2019-07-29 00:00:00"))
    assert "after 20190725: 3." in " ".join(ws.report(ws.run(EMPLOYEES, "20190725").id).notes)
    source.employees(("1", "late", "2019-07-24 10:00:00"))
    assert ws.outcomes(ws.run(EMPLOYEES, "20190728")) == {"20190726": "changed", "20190728": "changed"}
    full = [("20190725", number, "a") for number in "123"]
    assert delivered(ws) == [*full, ("20190726", "4", "a"), ("20190728", "1", "late"), ("20190728", "5", "a")]
    assert watermark(ws, "biz_emp") == "2019-07-28 23:59:59"


@pytest.mark.large
def test_running_old_days_again_loses_no_history(ws, source):
    for day, position in ((25, "junior"), (26, "senior"), (27, "left")):
        source.employees(
            ("1", position, f"2019-07-{day} 10:00:00"), (str(day), "a", f"2019-07-{day} 11:00:00")
        )
        ws.run(EMPLOYEES, f"201907{day}")
    source.run("delete from biz_emp where emp_id = '26'")
    before = delivered(ws)
    again = ws.run(EMPLOYEES, start="20190724", end="20190727")
    assert list(ws.outcomes(again).values()) == ["left alone", "unchanged", "unchanged", "unchanged"]
    assert (delivered(ws), again.can_undo) == (before, False)
    ws.run("employee_zipper", "20190727")
    assert ws.query("zipper_history", emp_id="1")["emp_posi"].to_pylist() == ["junior", "senior", "left"]


@pytest.mark.large
def test_a_dropped_day_is_not_made_again_from_what_is_left(ws, sqlite):
    sqlite.employees(*((str(day), "a", f"2019-07-{day} 10:00:00") for day in (25, 26, 27)))
    ws.run(EMPLOYEES, start="20190725", end="20190727")
    engine, table = ws.engine(writing=True), ws.project().table("biz_emp")
    engine.stage("sqlkit_work.nothing", Slice().rows(table).limit(0))
    engine.replace([Replacement(table, Slice.of_partitions("ds", ["20190726"]), "sqlkit_work.nothing")])
    run = ws.run(EMPLOYEES, start="20190725", end="20190727")
    assert (ws.outcomes(run)["20190726"], wrote(run)) == ("left alone", (0, 0, 0))


@pytest.mark.large
def test_a_day_can_be_run_again_before_it_is_over(ws, source):
    source.employees(("1", "a", "2019-07-25 10:00:00"), ("2", "a", "2019-07-26 10:00:00"))
    ws.run(EMPLOYEES, start="20190725", end="20190726")
    source.employees(("1", "b", "2019-07-26 11:00:00"), ("2", "b", "2019-07-26 12:00:00"))
    assert wrote(ws.run(EMPLOYEES, "20190726")) == (2, 0, 0)
    source.employees(("2", "untimed", "2019-07-26 12:00:00"))
    run = ws.run(EMPLOYEES, "20190726")
    assert (wrote(run), ws.findings(run)["extract_overwritten"].count) == ((0, 1, 0), 1)


@pytest.mark.large
def test_it_carries_on_from_loaded_days(ws, sqlite):
    rows = [
        change("1", "a", "2019-07-25 10:00:00", "20190725"),
        change("2", "a", "2019-07-26 10:00:00", "20190727"),
    ]
    ws.load_rows("biz_emp", rows)
    sqlite.put("biz_emp", *({name: row[name] for name in row if name != "ds"} for row in rows))
    sqlite.employees(("3", "a", "2019-07-28 10:00:00"))
    assert wrote(ws.run(EMPLOYEES, "20190726")) == (0, 0, 0)
    ws.run(EMPLOYEES, "20190730")
    assert delivered(ws) == [("20190725", "1", "a"), ("20190727", "2", "a"), ("20190728", "3", "a")]


@pytest.mark.large
def test_in_the_demo_old_days_stay_and_new_ones_follow(tmp_path):
    demo = Bench(sqlkit.init(tmp_path / "demo").root)
    assert not demo.run(EMPLOYEES, start="20190725", end="20210731").can_undo
    assert not demo.run(EMPLOYEES, "20200302").can_undo
    assert wrote(demo.run(EMPLOYEES, "20210803")) == (12, 0, 0)
    assert demo.run("employee_zipper", "20210803").added
