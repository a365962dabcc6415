"""Tables that are stored under other names, with other columns, or beside an older job's."""

import re
from datetime import date

import pytest

from sqlkit import Error
from tests.support import DWS, ORDERS, QUOTES, ZIPPER, bag, change, line, quote, refusal
from tests.textbook.jobs import OldJobs, accept_proposals, quotes_ddl, their_table

pytestmark = pytest.mark.large

STOCKS, ZIPPER_TASK, COPY = "stock_reload", "employee_zipper", "sensitop.equd_h"


@pytest.mark.parametrize(
    ("start", "open_end"),
    [("2019-07-01", "9999-99-99"), ("2019/07/01", None), ("20190701", "29991231")],
)
def test_doctor_proposes_a_zippers_date_format(prod, start, open_end):
    ws = prod
    later = start[:-1] + "9"
    row = {"empid": "1", "emp_name": "name 1", "org_id": "o1", "emp_score": 80.0, "loaded": later}
    old_jobs = their_table(
        ws,
        "create table hr.zipper_emp (empid string, emp_name string, org_id string, emp_score double,"
        " emp_posi string, loaded string, b string, a string)",
        [
            {**row, "emp_posi": "A", "a": start, "b": later},
            {**row, "emp_posi": "B", "a": later, "b": open_end},
        ],
    )
    assert accept_proposals(ws) == {ZIPPER}
    assert accept_proposals(ws) == set()
    ws.adopt(ZIPPER_TASK, "20190720")
    ws.load_rows("biz_emp", [change("1", "C", "2019-07-21 10:00:00", "20190721")])
    ws.run(ZIPPER_TASK, "20190721")
    day = start[:-2] + "21"
    assert bag(list(row.values())[4:] for row in old_jobs.rows("hr.zipper_emp")) == bag(
        [("A", later, later, start), ("B", later, day, later), ("C", None, open_end, day)]
    )
    assert ws.query("zipper_as_of", day="2019-07-20")["emp_posi"].to_pylist() == ["B"]


def test_an_extra_column_is_refused_then_kept_or_filled(prod):
    ws = prod
    old_jobs = their_table(ws, quotes_ddl(ws, QUOTES, True, ", remark string, loader string"))
    ws.load_response("a.json", quote("x", "1991-01-02"), quote("y", "1991-01-02"), quote("z", "1991-01-02"))
    ws.configure(
        STOCKS, f'[tables."{QUOTES}"]\nkeep = ["remark"]\nfill = {{ loader = "concat(secID, \'!\')" }}'
    )
    ws.run(STOCKS, 1991)
    old_jobs.put(QUOTES, [{**row, "remark": "checked", "loader": "old"} for row in old_jobs.rows(QUOTES)])
    assert ws.run(STOCKS, 1991).outcomes == {"unchanged": 1}

    ws.load_response(
        "a.json", quote("x", "1991-01-02"), quote("y", "1991-01-02", 11), quote("w", "1991-01-02")
    )
    run = ws.run(STOCKS, 1991)
    assert bag(ws.sql(f"select secID, remark, loader from {QUOTES}").to_pylist()) == bag(
        [("x", "checked", "old"), ("y", "checked", "y!"), ("w", None, "w!")]
    )
    assert [row["secID"] for row in ws.findings(run)["lost_kept_values"].sample] == ["z"]
    ws.load_text(QUOTES, "secID,tradeDate,year\nv,1991-01-03,1991", append=True)
    assert ws.one(f"select count(*), count(remark), count(loader) from {QUOTES}") == (4, 2, 4)

    ws.edit(f"tasks/{STOCKS}/task.toml", 'keep = ["remark"]', "")
    assert "would blank remark" in refusal(ws.run, STOCKS, 1991).message


@pytest.mark.parametrize(("keep", "stored"), [("true", "city "), ("false", "city")])
def test_labels_are_read_in_every_variant_and_written_in_one(ws, keep, stored):
    ws.load_rows(DWS, [{"group_type": "City", "dt": "2021-08-01"}])
    ws.configure(
        "sale_daycount", f'[tables."{DWS}"]\nlabels.group_type.city = ["city ", "City"]\nkeep_labels = {keep}'
    )
    ws.load_rows(ORDERS, [line("o1", 5, "2021-08-02")])
    ws.run("sale_daycount", "2021-08-02")
    found = ws.query("sale_metrics", {"group_type": "city", "from": "2021-08-01", "to": "2021-08-02"})
    assert found["group_type"].to_pylist() == ["city", "city"]
    assert (
        ws.one(f"select group_type from {DWS} where dt = '2021-08-02' and group_type like 'city%'") == stored
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tables.zipper]\nname = 'a.b'", "no table 'zipper'"),
        ("[tables.biz_emp]\ncolumns = { empid = 'x' }", "no column 'empid'"),
        ("[tables.biz_emp]\ncolumns = { emp_id = 'org_id' }", "org_id is used twice"),
        ("[tables.biz_emp]\nabsent = ['ds']", "partition column"),
        ("[tables.biz_emp]\nnme = 'x'", "nme"),
        ("[tables.biz_emp]\nname = 'a; drop table b'", "name"),
        ("[on.prd]\ncutover = 20190101", "no connection 'prd'"),
        ("cutover = 'soon'", "'soon' is not a day"),
    ],
)
def test_a_wrong_mapping_is_reported_with_its_line(ws, text, cause):
    ws.configure(ZIPPER_TASK, text)
    with pytest.raises(Error, match=rf"(?i)tasks/{ZIPPER_TASK}/task.toml, line \d+: .*{re.escape(cause)}"):
        ws.run(ZIPPER_TASK, "20190101")
    assert "problem" in {remark["status"] for remark in ws.doctor()}


def test_a_mapping_holds_only_on_its_connection_and_outdates_a_preview(ws, prod):
    ws.configure(STOCKS, f'[on.prod.tables."{QUOTES}"]\nname = "market.quotes"')
    ws.load_response("a.json", quote("x", "1991-01-02"))
    assert (ws.run(STOCKS, 1991).target, prod.run(STOCKS, 1991).target) == (QUOTES, "market.quotes")
    ws.load_response("a.json", quote("x", "1991-01-02", 11))
    preview = prod.run(STOCKS, 1991, dry_run=True)
    ws.edit(f"tasks/{STOCKS}/task.toml", "market.quotes", "market.other")
    assert "out of date" in refusal(prod.confirm, preview.id).message


def test_a_run_wholly_before_the_cutover_is_refused_but_not_its_shadow(ws):
    ws.configure(STOCKS, "cutover = 1992")
    ws.load_response("a.json", quote("x", "1991-01-02"))
    with pytest.raises(Error, match="before the cut-over, 1992"):
        ws.run(STOCKS, 1991)
    shadow = ws.shadow(STOCKS, 1991)
    assert (shadow.outcomes, ws.rows(QUOTES)) == ({"differs": 1}, bag([]))
    for action in (ws.confirm, ws.undo):
        with pytest.raises(Error):
            action(shadow.id)


@pytest.mark.parametrize("partitioned", [False, True])
def test_stocks_reload_from_an_older_jobs_table(ws, partitioned):
    old_jobs = their_table(ws, quotes_ddl(ws, COPY, partitioned))
    ws.write("landing/equd/broken.json", "{")
    ws.configure(STOCKS, f'source = "{COPY}"')
    days = [date(year, 1, 2) for year in (1991, 1991, 1992)]
    rows = [{"secID": "x", "tradeDate": day, "closePrice": 1.0, "year": str(day.year)} for day in days]
    old_jobs.put(COPY, rows)
    ws.run(STOCKS, 1991)
    assert ws.one(f"select secID, year from {QUOTES}") == ("x", "1991")
    for bad, check in (({"closePrice": 2.0}, "repeated_keys"), ({"tradeDate": None}, "missing_key")):
        old_jobs.put(COPY, [*rows, {**rows[0], **bad}])
        assert check in ws.findings(refusal(ws.run, STOCKS, 1991))


def test_doctor_ignores_an_empty_table_of_our_name(prod):
    OldJobs(prod).build_zipper()
    prod.setup()
    assert accept_proposals(prod) == {"biz_emp", ZIPPER}
    assert prod.query("zipper_history", emp_id="4").num_rows == 2


def problems(ws, subject):
    return [r["message"] for r in ws.doctor() if (r["subject"], r["status"]) == (subject, "problem")]


def their_zipper(ws, dates, start, end):
    ddl = "emp_id string, emp_name string, org_id string, emp_score double, emp_posi string"
    row = {"emp_id": "1", **dict(zip(dates, (start, end), strict=True))}
    return their_table(ws, f"create table {ZIPPER} ({ddl}, {dates[0]} string, {dates[1]} string)", [row])


@pytest.mark.parametrize("dates", [("createtime", "modifytime"), ("start_date", "end_date")])
def test_doctor_says_that_versions_cannot_have_times(prod, dates):
    their_zipper(prod, dates, "2019-07-01 10:00:00", "9999-12-31 00:00:00")
    assert accept_proposals(prod) == set()
    assert "no time of day" in problems(prod, ZIPPER)[0]


def test_an_open_end_may_be_empty(prod):
    old_jobs = their_zipper(prod, ("start_date", "end_date"), "20190701", "")
    assert accept_proposals(prod) == {ZIPPER}
    prod.adopt(ZIPPER_TASK, "20190720")
    prod.load_rows("biz_emp", [change("1", "C", "2019-07-21 10:00:00", "20190721")])
    prod.run(ZIPPER_TASK, "20190721")
    assert sorted(row["end_date"] for row in old_jobs.rows(f"default.{ZIPPER}")) == ["", "20190721"]


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_copy_must_be_there_and_is_guarded_against_shrinking(ws, partitioned):
    ws.configure(STOCKS, f'copy_to = "{COPY}"')
    assert "task.toml names it" in problems(ws, COPY)[0]
    rows = [{"secID": stock, "tradeDate": date(1991, 1, 2), "year": "1991"} for stock in "xyz"]
    old_jobs = their_table(ws, quotes_ddl(ws, COPY, partitioned), rows)
    ws.load_response("a.json", quote("x", "1991-01-02"))
    assert "shrink_guard" in ws.findings(refusal(ws.run, STOCKS, 1991))
    assert (len(old_jobs.rows(COPY)), problems(ws, COPY)) == (3, [])
