"""A user's SQL has Hive's meaning wherever it is used. SQL in another dialect is sent unchanged."""

import json
from contextlib import closing
from decimal import Decimal

import pytest
from pyhive import hive

from sqlkit.errors import InputError
from tests.engines import pages
from tests.models import measures
from tests.servers.commands import HOST
from tests.support import CASES, bag, refusal
from tests.tasks.rollup.test_measures import failed_audits

ANSWERS = json.loads((CASES / "task-answers.json").read_text(encoding="utf-8"))
DAY = "2021-03-01"
BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"


@pytest.fixture
def shop(blank):
    blank.keep_only()
    blank.write(
        "tables/own.sql",
        f"create table own.lines (shop string, code string, price decimal(10, 2), share double) {BY_DAY};"
        f"create table own.out (n int, note string) {BY_DAY};"
        f"create table own.totals (group_type string, shop string, codes bigint, shares bigint) {BY_DAY}",
    )
    blank.write("tasks/out/task.toml", 'kind = "partition"\ntarget = "own.out"')
    blank.write("tasks/out/select.sql", "select 1 as n, shop as note from own.lines where dt = ${dt}")
    row = {"shop": "s1", "code": "3.7", "price": Decimal("1.50"), "share": 2.75, "dt": DAY}
    blank.ready().load_rows("own.lines", [row])
    return blank


@pytest.mark.only("duckdb", "hive2")
def test_a_task_publishes_hives_answers(blank):
    create, fill = ANSWERS["setup"]
    blank.keep_only()
    blank.write("tables/own.sql", f"{create}; create table answers (id int, answer string) stored as orc")
    cases = [f"select {n} as id, answer from ({case['sql']}) c{n}" for n, case in enumerate(ANSWERS["cases"])]
    blank.write("tasks/answers/task.toml", 'kind = "partition"\ntarget = "answers"')
    blank.write("tasks/answers/select.sql", "\nunion all\n".join(cases))
    blank.ready().sql(fill, write=True)
    blank.run("answers")
    assert blank.rows("answers") == bag(enumerate(case["answer"] for case in ANSWERS["cases"]))


@pytest.mark.only("hive2")
def test_hive_is_sent_the_authors_calls(shop):
    calls = [
        "var_samp(share)",
        "floor(log10(1000))",
        "date_format('2019-12-31', 'YYYY')",
        "max(struct(shop).col1)",
        "max(named_struct('a', code).a)",
        "max(cast(dt as date) + 30 days)",
    ]
    texts = ", ".join(f"coalesce(cast({call} as string), '-')" for call in calls)
    select = f"select 1 as n, concat_ws('|', {texts}) as note from own.lines where dt = '${{dt}}'"
    shop.write("tasks/out/select.sql", select)
    shop.run("out", DAY)
    with closing(hive.connect(HOST, shop.server.port, username="etl")) as connection:
        cursor = connection.cursor()
        cursor.execute(select.replace("${dt}", DAY))
        assert shop.rows("own.out") == bag((*row, DAY) for row in cursor.fetchall())


def test_values_are_cast_to_the_targets_types_as_by_hive(shop):
    shop.write("tasks/out/select.sql", "select share as n, price as note from own.lines where dt = ${dt}")
    shop.run("out", DAY)
    assert shop.rows("own.out") == bag([(2, "1.5", DAY)])
    shop.edit("tasks/out/select.sql", "share as n", "shop as n")
    assert "does not fit its column's type" in refusal(shop.run, "out", DAY).message


@pytest.mark.large
def test_a_rollup_with_every_kind_of_measure(blank):
    blank.keep_only()
    measures.write_task(blank)
    blank.ready().load_rows("own.visits", lines := measures.random_lines(seed=3))
    run = blank.run("figures", start=measures.DAYS[0], end=measures.DAYS[-1])
    assert blank.rows("own.figures") == bag(measures.rows(lines))
    totals, whole = blank.report(run.id).totals, measures.figures(lines)
    assert all(totals[name] == (None, whole[name]) for name in ("cheapest", "dearest", "mean_price"))
    assert failed_audits(blank) == {}
    pages.check_figures(blank, lines)


def test_checks_measures_and_views_have_hives_meaning(shop):
    shop.write(
        "tasks/totals/task.toml",
        'kind = "rollup"\ntarget = "own.totals"\n[levels]\nshop = { id = "shop" }\n'
        '[groups]\nall = []\nshop = ["shop"]\n[measures]\nshares = { sum = "share" }\n'
        'codes = { sum = "cast(code as int)", where = "cast(share as int) = 2" }',
    )
    shop.write("tasks/totals/select.sql", "select * from own.lines where dt in (${partitions})")
    shop.write(
        "tasks/totals/checks/cut.sql",
        "-- warn: Cut: {count}.\nselect * from input_rows where cast(code as int) = 3",
    )
    assert shop.findings(shop.run("totals", DAY))["cut"].count == 1
    assert shop.rows("own.totals") == bag([("all", None, 3, 2, DAY), ("shop", "s1", 3, 2, DAY)])
    shop.write("tasks/whole/task.toml", 'kind = "view"\ntarget = "own.whole"')
    shop.write("tasks/whole/select.sql", "select cast(code as int) as n from own.lines")
    shop.run("whole")
    assert shop.one("select n from own.whole") == 3


NATIVE = {
    "spark": ("aggregate(array(1, 2), 0, (a, x) -> a + x)", "element_at(split(l.code, '[.]'), 1)"),
    "trino": ("reduce(array[1, 2], 0, (a, x) -> a + x, a -> a)", "split(l.code, '.')[1]"),
}
NATIVE["presto"] = NATIVE["trino"]


@pytest.mark.only("spark", "trino", "presto")
def test_a_dialect_is_sent_as_written(shop):
    dialect = shop.server.engine
    total, first = NATIVE[dialect]
    select = f"select {total} as n, {first} as note\nfrom own.lines l -- Of ${{dt}}.\nwhere dt = '${{dt}}'"
    shop.configure("out", f'dialect = "{dialect}"')
    shop.write("tasks/out/select.sql", f"{select};")
    shop.write("tasks/out/checks/three.sql", f"-- warn: Some.\nselect * from new_rows where n = {total}")
    preview = shop.run("out", DAY, dry_run=True)
    assert shop.findings(preview)["three"].count == 1
    shop.confirm(preview.id)
    assert shop.rows("own.out") == bag([(3, "3", DAY)])
    assert [each["state"] for each in shop.status("out")] == ["done"]
    shop.write("queries/mine.sql", f"-- dialect: {dialect}\n{select} order by 1")
    assert shop.query("mine", dt=DAY).to_pylist() == [{"n": 3, "note": "3"}]
    assert shop.query("mine", dt="' or ''='").num_rows == 0
    shop.write("tasks/whole/task.toml", f'kind = "view"\ntarget = "own.whole"\ndialect = "{dialect}"')
    shop.write("tasks/whole/select.sql", f"select {first} as note from own.lines l")
    shop.run("whole")
    assert shop.one("select note from own.whole") == "3"


@pytest.mark.only("duckdb", "hive")
def test_a_dialect_runs_on_no_other_engine(shop):
    shop.configure("out", 'dialect = "trino"')
    assert "runs only on a connection to Trino" in refusal(shop.run, "out", DAY).message
    with pytest.raises(InputError, match="runs only on a connection to Spark"):
        shop.sql("-- dialect: spark\nselect 1")
