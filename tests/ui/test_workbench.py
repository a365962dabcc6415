import io
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import read_script
from sqlkit.output import exports
from sqlkit.runs.records import now
from sqlkit.ui.workbench.data import form, history, series
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.data.saved import save_query, saved_queries, saved_query

NUMBERS = "select n from (select explode(array(1, 2, 3, 4, 5)) as n) t order by n"


def fields(ws, text):
    return form.form_fields(read_script(text, "The SQL"), ws.project().tables)


def run_job(ws, text, values=None, cap=3, **options):
    script = form.with_field_types(read_script(text, "The SQL"), fields(ws, text))
    job = ScriptJob(ws, script, values or {}, cap, **options)
    assert job.wait(60)
    return job


def test_a_field_has_its_declared_type_or_that_of_its_column(ws):
    text = """-- param top: choice(a, b)
        select ${top}, ${free} /* ${not_one} */ from biz_emp
        where ds between '${first}' and ${last} and emp_id in (${who}) and ${score} < emp_score limit ${n}"""
    assert {field.name: form.format_field_type(field) for field in fields(ws, text)} == {
        "top": "choice(a, b)",
        "free": "any",
        "first": "day(yyyyMMdd)",
        "last": "day(yyyyMMdd)",
        "who": "string",
        "score": "decimal",
        "n": "int",
    }
    assert [field.name for field in fields(ws, "select from where ${still}")] == ["still"]


def test_declarations_replace_their_own_lines_and_no_others(ws):
    text = "-- About.\n-- param A: int = 1\n\nselect ${a}, ${b}\n-- param a: kept"
    a, b = fields(ws, text)
    changed = form.with_declarations(text, [replace(a, default="2"), replace(b, type="string")])
    assert (
        changed == "-- About.\n-- param a: int = 2\n\n-- param b: string\nselect ${a}, ${b}\n-- param a: kept"
    )
    with pytest.raises(InputError, match="line break"):
        form.with_declarations(text, [replace(a, default="1\ndrop table t")])


def test_a_description_keeps_the_other_comments():
    text = "-- About.\n-- param a: int\n\n-- Owner: finance\nselect ${a}"
    assert form.with_description(text, "New\nwords") == f"-- New words\n{text}"
    assert form.with_description(text, "New", form.first_comment(text)) == text.replace("About.", "New")
    assert form.with_description(text, "About.") == form.with_description(text, "", "About.") == text


def test_a_default_does_not_give_a_field_a_type(ws):
    text = "select ${x} as x"
    saved = save_query(ws.project(), "x", form.text_to_save(read_script(text), fields(ws, text), {"x": "5"}))
    assert saved.text == f"-- param x: any = 5\n{text}\n"
    value_sets = [{}, {"x": "2.5"}, {"x": "007"}]
    assert [ws.query("x", **values)["x"][0].as_py() for values in value_sets] == [5, Decimal("2.5"), "007"]


def test_a_saved_query_runs_by_its_name(ws):
    saved = save_query(ws.project(), " My Query ", "-- Twice.\n-- param n: int = 2\nselect 2 * ${n} as x")
    assert (saved.name, saved.description) == ("my_query", "Twice.")
    assert ws.query("my_query", n=4).to_pylist() == [{"x": 8}]


def test_saving_never_loses_another_query(ws):
    theirs = ws.write("queries/Theirs.SQL", "select 1")
    project = ws.project()
    mine = save_query(project, "mine", "select 2")
    for name in ("theirs", "THEIRS.sql", "Zipper as of"):
        with pytest.raises(RefusedError, match="already"):
            save_query(project, name, "select 3", mine)
    opened = saved_query(project, "theirs")
    theirs.write_text("select 'edited elsewhere'")
    with pytest.raises(RefusedError, match="changed since"):
        save_query(project, "theirs", "select 3", opened)
    save_query(project, "theirs", "select 3", saved_query(project, "theirs"))
    assert theirs.read_text() == "select 3\n"
    assert [entry.text for entry in ScriptHistory(project).newest(9)] == ["select 'edited elsewhere'"]


def test_only_one_of_several_saves_under_one_name_succeeds(ws):
    with ThreadPoolExecutor() as pool:
        saves = [pool.submit(save_query, ws.project(), "same", f"select {n}") for n in range(6)]
    [won] = [save.result() for save in saves if not save.exception()]
    assert saved_query(ws.project(), "same") == won


@pytest.mark.parametrize("name", ["", "../sqlkit", "a/b", ".hidden", "a\0", "nul", "x" * 61])
def test_a_name_that_is_not_a_valid_file_name_is_refused(ws, name):
    with pytest.raises(InputError, match="cannot name a query"):
        save_query(ws.project(), name, "select 1")


def test_a_broken_query_does_not_hide_the_others(ws):
    ws.write("queries/broken.sql", "-- param x: colour\nselect ${x}")
    errors = {query.name: query.error for query in saved_queries(ws.project())}
    assert "queries/broken.sql, line 1" in errors["broken"] and errors["zipper_as_of"] == ""


def test_the_history_is_by_connection_searchable_bounded_and_versioned(ws, prod, monkeypatch):
    monkeypatch.setattr(history, "MAX_ENTRIES", 3)
    here, there = ScriptHistory(ws.project()), ScriptHistory(prod.project())
    for store, text in ((here, "old"), (here, "100% A"), (there, "a"), (here, "b")):
        store.save(HistoryEntry(text, now()))
    assert [entry.text for entry in here.newest(9)] == ["b", "100% A"]
    assert [entry.id for entry in here.newest(9, "% a")] == [2]
    with closing(sqlite3.connect(ws.root / ".sqlkit/history.sqlite")) as database:
        database.execute("pragma user_version = 2")
    with pytest.raises(RefusedError, match="newer sqlkit"):
        here.newest(1)


def test_a_job_keeps_the_results_before_an_error_and_fetches_past_the_cap(ws):
    job = run_job(ws, f"{NUMBERS};\n\nselect * from no_such_table")
    [result] = job.results
    assert (result.rows["n"].to_pylist(), result.truncated, job.error_position[0]) == ([1, 2, 3], True, 3)
    assert ScriptHistory(ws.project()).get(job.entry.id).state == "failed"
    download = job.fetch_all(0, 5)
    assert download.wait(60) and download.result().num_rows == 5
    download = job.fetch_all(0, 4)
    assert download.wait(60) and "takes 4 rows" in str(download.error)


def test_a_cancelled_job_still_fetches_all_rows_of_an_earlier_statement(ws):
    many = "(select posexplode(split(space(9999), ' ')) as (n, blank))"
    text = f"{NUMBERS}; select max(a.n * b.n + c.n) from {many} a, {many} b, {many} c"
    job = ScriptJob(ws, read_script(text), {}, 3)
    while not job.results:
        assert not job.wait(0.01)
    job.cancel()
    assert job.wait(60) and job.entry.state == "cancelled"
    download = job.fetch_all(0, 9)
    assert download.wait(60) and download.result().num_rows == 5


def test_a_value_has_the_type_of_its_field(ws):
    job = run_job(ws, "select ${who} as who, count(*) from biz_emp where emp_id = ${who}", {"who": "1001"})
    assert job.results[0].rows["who"].to_pylist() == ["1001"]


def test_a_chart_puts_time_on_x_and_reports_what_it_sums_or_leaves_out():
    amounts = [Decimal("0.1"), Decimal("0.2"), None, Decimal(1)]
    rows = pa.table({"store_id": [1, 2, 3, 4], "dt": ["20190727"] * 3 + ["20190726"], "amount": amounts})
    assert series.suggest_axes(rows) == series.Axes(1, 2)
    data = series.chart_data(rows, series.Axes(1, 2), None)
    assert (data.x_values, data.series, data.summed) == (["20190726", "20190727"], {"amount": [1, 0.3]}, True)
    assert (
        series.chart_data(rows, series.Axes(0, 2), 3).left_out == "Only the first 3 of 4 values of store_id."
    )
    assert series.suggest_axes(rows.select(["dt"])) is None


def test_downloads_format_unions_and_floats_as_hive_does():
    union = {"sqlkit_tag": 1, "field0": None, "field1": "a"}
    rows = pa.table({"u": [union], "f": pa.array([0.3], pa.float32())})
    assert list(exports.csv_lines(rows))[1] == '"{""1"": ""a""}",0.3'


def test_quotes_are_straightened_only_where_they_are_sql():
    text = "select ‘a’, “b”, '“c”', ‘it's’, 'd’ -- ‘e’"
    assert form.straighten_quotes(text) == r"""select 'a', "b", '“c”', 'it\'s', 'd' -- ‘e’"""


def test_a_curly_quote_is_found_at_the_position_of_its_error(ws):
    job = run_job(ws, "select 1;\nselect ‘a’")
    assert form.is_curly_quote_at(job.entry.text, *job.error_position)
    job = run_job(ws, "select '‘a’', nope")
    assert not form.is_curly_quote_at(job.entry.text, *job.error_position)


def test_parquet_keeps_every_digit_and_columns_of_one_name():
    rows = pa.table([[2**53 + 1], [Decimal("1.00001")]], ["a", "a"])
    read = pq.read_table(io.BytesIO(exports.parquet_download(rows)))
    assert read.to_pylist() == [{"a": 2**53 + 1, "a_": Decimal("1.00001")}]
