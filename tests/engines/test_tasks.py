"""The built-in tasks give the same rows on every engine. Jobs are slow, so each test is a whole scenario."""

import json
from collections import Counter
from datetime import date, timedelta

import pytest

from sqlkit import Error
from sqlkit.sql.types import sql_type
from tests.engines import pages
from tests.engines.support import CLUSTERS
from tests.support import (
    DWS,
    GOODS,
    ORDERS,
    QUOTES,
    RESPONSES,
    SALES_CASES,
    SHOPS,
    ZIPPER,
    ZIPPER_CASES,
    bag,
    change,
    line,
    quote,
    refusal,
    response,
)


def joined(texts):
    """Join CSV texts under the first one's header."""
    parts = [text.strip().splitlines() for text in texts]
    return "\n".join([parts[0][0], *(row for part in parts for row in part[1:])])


def zipper_cases(part):
    """Every case at once, each with ids of its own."""
    return joined(case[part].strip().replace("\n", f"\n{n}-") for n, case in enumerate(ZIPPER_CASES))


def sales_cases(part):
    """Every case at once, each on a day of its own."""
    cases = enumerate(SALES_CASES["case"], 1)
    return joined(case[part].replace("2021-08-31", f"2021-08-{n:02}") for n, case in cases)


@pytest.mark.essential
def test_zipper_cases_through_preview_rerun_and_undo(blank):
    ws = blank.keep_only("employees").ready()
    ws.load_text("biz_emp", zipper_cases("changes"))
    ws.run("employee_zipper", "20190725")
    first_day = ws.rows(ZIPPER)
    preview = ws.run("employee_zipper", "20190729", dry_run=True)
    assert ws.rows(ZIPPER) == first_day
    rewritten = [note for note in ws.report(preview.id).notes if "the whole table will be rewritten" in note]
    assert ["see it empty" in note for note in rewritten] == ([] if ws.server.engine == "duckdb" else [True])
    assert set(ws.findings(preview)) == {"older_than_full_extract"}
    ws.confirm(preview.id)
    assert ws.rows(ZIPPER) == ws.expected(ZIPPER, zipper_cases("expect"))
    pages.check_history(ws, preview)
    assert ws.run("employee_zipper", "20190726").outcomes == {"unchanged": 1}
    assert ws.query("zipper_history", emp_id="0-2")["emp_posi"].to_pylist() == ["P4", "离职"]
    ws.undo(preview.id)
    assert ws.rows(ZIPPER) == first_day
    assert ws.unneeded_work_tables() == set()


def test_bad_change_rows_block_their_day(blank):
    ws = blank.keep_only("employees").ready()
    times = ["2019-02-30 10:00:00", "soon", "2019-07-25", "2019-07-25T10:00", "2019-07-25 10:00:00.50"]
    rows = [change(str(n), "P5", time, "20190725") for n, time in enumerate(times)]
    ws.load_rows("biz_emp", [*rows, change(" ", "P5", times[2], "20190725")])
    found = ws.findings(refusal(ws.run, "employee_zipper", "20190725"))
    assert {name: sorted(row["emp_id"] for row in f.sample) for name, f in found.items()} == {
        "unreadable_time": ["0", "1"],
        "missing_key": [" "],
    }
    assert not ws.rows(ZIPPER)


@pytest.mark.essential
@pytest.mark.large
def test_sales_cases_then_an_emptied_day(blank):
    ws = blank.keep_only("sales").ready()
    for table, text in ((SHOPS, SALES_CASES["shops"]), (GOODS, SALES_CASES["goods"])):
        ws.load_text(table, text)
    ws.load_text(ORDERS, sales_cases("orders"))
    built = ws.run("sale_daycount", start="2021-08-01", end="2021-08-31")
    expected = ws.expected(DWS, sales_cases("expect"))
    assert ws.rows(DWS) == expected
    pages.check_sales(ws)
    assert ws.findings(built)["repeated_lines"].message.endswith("1, with 50.00 on them.")
    assert ws.query("sale_metrics", {"from": "20210801", "to": "20210802"})["order_cnt"].to_pylist() == [1, 1]

    ws.load_rows(ORDERS, [], partition={"dt": "2021-08-02"}, allow_shrink=True)
    blocked = refusal(ws.run, "sale_daycount", start="2021-08-01", end="2021-08-03")
    assert list(ws.outcomes(blocked).values()) == ["unchanged", "blocked", "unchanged"]
    emptied = ws.run("sale_daycount", "2021-08-02", allow_shrink=True)
    assert ws.report(emptied.id).totals["sale_amt"] == (50, 0)
    assert ws.rows(DWS) == Counter({row: n for row, n in expected.items() if row[-1] != "2021-08-02"})
    assert "2021-08-02" in ws.partitions(DWS)
    ws.undo(emptied.id)
    assert ws.rows(DWS) == expected


def test_stock_files_reload_by_year(blank):
    ws = blank.keep_only("stocks").ready()

    def closes():
        return bag(
            ws.sql(f"select secID, tradeDate, closePrice, year from {QUOTES} where PE = 1").to_pylist()
        )

    many = [quote(f"s{n}", "1992-01-02", secShortName='深"发\\展\n') for n in range(1200)]
    files = {
        "a.json": response(quote("x", "1991-12-31", 1.5, PE=1), quote("x", "1992-01-02", 2.5, PE=1), *many),
        "更正 B.json": response(quote("x", "1992-01-02", 3.5, PE=1)),
        "failed.json": json.dumps({"retCode": -7, "retMsg": "timeout"}),
    }
    paths = [ws.write(f"in/{name}", text) for name, text in files.items()]
    assert "Wrote 3 files" in ws.load(RESPONSES, *paths).message
    run = ws.run("stock_reload", start=1991, end=1992)
    rows = [("x", date(1991, 12, 31), 1.5, "1991"), ("x", date(1992, 1, 2), 3.5, "1992")]
    assert (closes(), run.added) == (bag(rows), 1202)
    assert ws.one(f"select count(*) from {QUOTES} where secShortName = ${{name}}", name='深"发\\展\n') == 1200
    pages.check_stocks(ws)
    found = ws.findings(run)
    assert found["failed_downloads"].sample == [
        {"source_file": "failed.json", "retCode": -7, "retMsg": "timeout"}
    ]
    assert found["key_conflicts"].sample[0]["winner"] == "更正 B.json"
    assert ws.load(RESPONSES, paths[1]).outcomes == {"unchanged": 1}

    ws.undo(ws.load_response("更正 B.json", quote("x", "1992-01-02", 9.5, PE=1)).id)
    amounts = f"select sum(q.closePrice) from {RESPONSES} lateral view explode(data) d as q where q.PE = 1"
    assert ws.one(amounts) == 7.5


@pytest.mark.only(*CLUSTERS)
def test_the_users_own_external_table_is_read_there_and_takes_no_upload(blank, tmp_path):
    ws, folder = blank.keep_only("stocks"), tmp_path / "raw"
    folder.mkdir()
    data = ws.project().table(RESPONSES).column("data").type
    columns = f"retCode int, retMsg string, data {sql_type(data).sql(ws.engine().dialect, identify=True)}"
    if ws.server.engine == "hive":
        # This Hive has no JsonSerDe, so the file is in Hive's own text format.
        fields = {"secID": "x", "tradeDate": "1991-10-21", "closePrice": "7.5"}
        text = "1\x01ok\x01" + "\x03".join(fields.get(field.name, "\\N") for field in data.value_type)
        create = f"create external table {RESPONSES} ({columns}) location '{folder.as_uri()}'"
    elif ws.server.engine == "spark":
        text = response(quote("x", "1991-10-21", 7.5))
        create = f"create table {RESPONSES} ({columns}) using json location '{folder.as_uri()}'"
    else:
        text = response(quote("x", "1991-10-21", 7.5))
        properties = f"format = 'JSON', external_location = '{folder.as_uri()}'"
        create = f"create table {RESPONSES} ({columns.replace('string', 'varchar')}) with ({properties})"
    (folder / "1991.json").write_text(text + "\n")
    ws.admin("create schema if not exists sensitop", create)
    ws.ready().confirm(ws.run("stock_reload", 1991, dry_run=True).id)
    assert ws.one(f"select secID, closePrice from {QUOTES}") == ("x", 7.5)
    assert ws.one(f"select input__file__name from {RESPONSES}") == "1991.json"
    with pytest.raises(Error, match=f"Put the files in file:/+{str(folder).lstrip('/')}"):
        ws.load_response("more.json", quote("x", "1991-10-22"))
    assert [path.name for path in folder.iterdir()] == ["1991.json"]


def test_a_value_that_does_not_fit_its_column_is_never_published(own):
    own.write("tasks/copy/task.toml", 'kind = "partition"\ntarget = "own.daily"\nformat = "yyyy"')
    select = "select note as id, null as note, dt from (select note, '${dt}' as dt from own.plain) t where"
    own.write("tasks/copy/select.sql", f"{select} (note = 'seven') = (dt = '2021')")
    own.load_rows("own.plain", [{"note": "7"}, {"note": "seven"}])
    run = refusal(own.run, "copy", start=2020, end=2021)
    assert own.outcomes(run)["2021"] in ("blocked", "failed")
    assert own.rows("own.daily") == bag([(7, None, "2020")])


@pytest.mark.only(*CLUSTERS)
@pytest.mark.parametrize(("subject", "task"), [("employees", "employee_zipper"), ("sales", "sale_daycount")])
def test_30_days_take_no_more_than_twice_the_jobs_of_one(blank, subject, task):
    ws, days = blank.keep_only(subject).ready(), [date(2021, 7, 31) + timedelta(n) for n in range(31)]
    if subject == "sales":
        ws.load_rows(ORDERS, [line("o1", 10, str(day)) for day in days])
    else:
        ws.load_rows("biz_emp", [change("1", str(day), f"{day} 09:00:00", f"{day:%Y%m%d}") for day in days])

    def work(first, last):
        """Count the statements, and the jobs in the server's log. On Trino a statement is a job."""
        before = ws.server.jobs()
        run = ws.run(task, start=first, end=last)
        assert run.outcomes == {"changed": (last - first).days + 1}
        return len(ws.ledger.statements(run.id)), ws.server.jobs() - before

    one, thirty = work(days[0], days[0]), work(days[1], days[30])
    print(f"Statements and jobs: {one} for one day, {thirty} for thirty.")
    assert all(many <= 2 * few for few, many in zip(one, thirty, strict=True))
    assert bool(one[1]) == ws.server.speaks_hiveql


@pytest.mark.only("hive2")
@pytest.mark.parametrize(
    ("subject", "task", "jobs"), [("employees", "employee_zipper", 26), ("sales", "sale_daycount", 10)]
)
def test_the_jobs_of_an_ordinary_day(blank, subject, task, jobs):
    ws, days = blank.keep_only(subject).ready(), [date(2021, 8, 1), date(2021, 8, 2)]
    if subject == "sales":
        ws.load_rows(SHOPS, [{"id": "s1"}])
        ws.load_rows(ORDERS, [line("o1", 10, str(day), store_id="s1") for day in days])
    else:
        ws.load_rows("biz_emp", [change("1", str(day), f"{day} 09:00:00", f"{day:%Y%m%d}") for day in days])
        ws.run(task, days[0])
    before = ws.server.jobs()
    assert ws.findings(ws.run(task, days[1])) == {}
    assert 0 < ws.server.jobs() - before <= jobs


def test_a_query_that_is_saved_as_a_task_gets_its_table(own):
    own.load_rows("own.daily", [{"id": 1, "dt": "2021-08-01"}, {"id": 2, "dt": "2021-08-01"}])
    select = "select sum(id) as total, avg(id) as mean from own.daily where dt = ${d}"
    own.save_query_as_task("sums", select, date=("d", "2021-08-01"), table="own.sums")
    own.run("sums", "2021-08-01")
    assert own.rows("own.sums") == bag([(3, 1.5, "2021-08-01")])
