import json
import shutil
from datetime import date, timedelta
from itertools import product

import duckdb
import pytest

import sqlkit
from sqlkit.cli import main
from sqlkit.errors import InputError, RefusedError
from sqlkit.qa.explain.explainer import Question
from tests.qa.planted import trace_faults
from tests.support import DWS, Bench

BY_DAY = "partitioned by (dt string) tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd'"
TABLES = f"""
create table sales (id string, shop int, way string, phone string, price bigint, cost bigint, pay bigint)
{BY_DAY}, 'sqlkit.sensitive.columns' = 'phone, pay');
create table margins (shop int, margin bigint) {BY_DAY});
"""
SELECT = """
select shop, sum(price - cost) as margin, dt from open_sales where dt in (${partitions}) group by shop, dt
"""
ROLLUP = """
kind = "rollup"
target = "prices"
levels.shop = { id = "shop" }
groups = { all = [], shop = ["shop"] }
measures = { top = { max = "price" }, mean = { avg = "price" }, ways = { count = "way" } }
"""
DAYS = [str(date(2021, 3, 1) + timedelta(n)) for n in range(35)]
# The last week's days, each with what happens to a row's price and cost.
PAIR, EVERYWHERE, COST, NO_WAY, QUIET, SECRET, MISSING = DAYS[28:]
CHANGES = {
    PAIR: lambda shop, way: (100 * (11 if (shop, way) == (2, "a:b") else 1), 80),
    EVERYWHERE: lambda shop, way: (200, 160),
    COST: lambda shop, way: (100, 160 if shop == 3 else 80),
    NO_WAY: lambda shop, way: (None if way is None else 100, 80),
    SECRET: lambda shop, way: (1000 if (shop, way) == (1, "") else 100, 80),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    ws = Bench(sqlkit.init(tmp_path_factory.mktemp("explain"), blank=True).root)
    ws.write("tables/t.sql", TABLES)
    ws.write("tasks/margins/task.toml", 'kind = "partition"\ntarget = "margins"\n')
    ws.write("tasks/margins/select.sql", SELECT)
    rows = []
    for day, number, way in product(DAYS[:-1], (1, 2, 3), ("a:b", "", None)):
        price, cost = CHANGES.get(day, lambda *_: (100, 80))(number, way)
        row = {"id": str(len(rows)), "shop": number, "way": way, "phone": f"Zq7{number}{way}", "dt": day}
        rows.append({**row, "price": price, "cost": cost, "pay": 987654})
    ws.load_rows("sales", rows)
    ws.sql("create view open_sales as select shop, price, cost, dt from sales", write=True)
    ws.run("margins", start=DAYS[0], end=SECRET)
    return ws


def test_segments_and_origins(shop, capsys):
    ws = shop.snapshot()

    def sentence(table, column, day, **options):
        return ws.explanation(Question(table, column, day, **options)).sentence

    command = f"explain margins --column MARGIN --partition {PAIR} --format json"
    with pytest.raises(SystemExit):
        main(["-w", str(ws.root), *command.split()])
    assert json.loads(capsys.readouterr().out) == {
        "value": 1180,
        "usual": 180,
        "segments": [
            {"where": {"shop": 2, "way": "a:b"}, "value": 1100, "usual": 100, "share": 1},
            {"where": {"shop": 2}, "value": 1060, "usual": 60, "share": 1},
            {"where": {"way": "a:b"}, "value": 1300, "usual": 300, "share": 1},
        ],
        "path": [
            {"table": "default.margins", "column": "margin", "partition": PAIR, "value": 1180, "usual": 180},
            {"table": "default.sales", "column": "price", "partition": PAIR, "value": 1900, "usual": 900},
        ],
        "origin": {"table": "default.sales", "column": "price", "partition": PAIR, "run": 1},
    }
    assert sentence("margins", "margin", COST) == (
        f"margin on {COST} is -60, against 180 usually. All of that is one shop: 3. "
        "It began in sales.cost, in the load of run 1."
    )
    assert "is 2 times the usual. No segment stands out." in sentence("sales", "price", EVERYWHERE)
    assert "33% below that of 2021-03-01. All of that is one way: (none)." in sentence(
        "sales", "price", NO_WAY, against=DAYS[0]
    )
    assert "for shop 2 on 2021-03-29 is 4.3 times the usual. All of that is one way" in sentence(
        "sales", "price", PAIR, where={"shop": 2}
    )
    assert sentence("sales", None, MISSING).endswith(
        "the rows of sales, which no run of this workspace wrote."
    )
    quiet = ws.explain("margins", "margin", QUIET)
    assert (quiet["value"], quiet["usual"], quiet["segments"], quiet["origin"]) == (180, 180, [], None)
    week = ws.explain("margins", "margin", DAYS[27], through=EVERYWHERE)
    assert (week["usual"], week["origin"]["partition"]) == (540, PAIR)
    assert not any("cost" in segment["where"] for segment in week["segments"])

    # One phone is the narrowest segment.
    secret = ws.explanation(Question("sales", "price", SECRET))
    assert secret.segments[0].where == {"shop": "1", "way": ""} and secret.rows["id"].to_pylist() == ["298"]
    shown = repr([secret.to_dict(), secret.rows.to_pylist(), secret.sentence])
    assert "Zq7" not in shown and "987654" not in shown
    for question in ({"column": "pay"}, {"column": "price", "where": {"phone": "Zq71"}}):
        with pytest.raises(RefusedError, match="sensitive"):
            ws.explain("sales", partition=PAIR, **question)
    for problem, question in {
        "no column 'prize'": {"column": "prize"},
        "is not a day": {"partition": "Monday"},
        "go from 2021-03-01": {"partition": "2012-03-29"},
        "with itself": {"against": PAIR},
        "no rows in 2021-04-04 to compare": {"against": MISSING},
        "has shop 9": {"where": {"shop": 9}},
    }.items():
        with pytest.raises(InputError, match=problem):
            ws.explain("sales", **{"column": "price", "partition": PAIR, **question})


def test_a_table_without_partitions_is_explained_by_its_date_column(shop, tmp_path):
    ws = Bench(shutil.copytree(shop.root, tmp_path / "shop"))
    ws.sql("create table flat as select shop, way, price, cast(dt as date) as sold from sales", write=True)
    ws.sql("create table undated as select shop, price from sales", write=True)
    found = ws.explanation(Question("flat", "price", PAIR))
    assert (found.top.value, found.top.usual) == (1900, 900)
    assert found.segments[0].where == {"shop": "2", "way": "a:b"}
    assert found.rows["price"].to_pylist() == [1100]
    assert found.sentence.endswith(f"It began in flat.price, which run {ws.runs()[1].id} wrote last.")
    with pytest.raises(InputError, match="no partitions and no date column"):
        ws.explain("undated", "price", PAIR)


def test_extremes_and_averages_are_not_added_up(shop, tmp_path):
    ws = Bench(shutil.copytree(shop.root, tmp_path / "shop"))
    columns = "group_type string, shop int, top bigint, mean double, ways bigint"
    ws.write("tables/r.sql", f"create table prices ({columns}) {BY_DAY})")
    ws.write("tasks/prices/select.sql", "select shop, way, price, dt from sales where dt in (${partitions})")
    ws.write("tasks/prices/task.toml", ROLLUP)
    ws.run("prices", start=DAYS[0], end=SECRET)
    top = ws.explain("prices", "top", DAYS[27], through=EVERYWHERE)
    assert (top["value"], top["usual"], top["segments"]) == (1100, 100, [])
    mean = ws.explain("prices", "mean", EVERYWHERE)
    assert (mean["value"], mean["usual"], mean["origin"]["table"]) == (200, 100, "default.sales")
    with pytest.raises(InputError, match="one partition at a time"):
        ws.explain("prices", "mean", DAYS[27], through=PAIR)
    assert "are added up" in ws.explanation(Question("prices", "ways", DAYS[27], PAIR)).notes[0]


def test_the_number_of_queries_does_not_grow_with_the_columns(shop, tmp_path, caplog):
    ws, counts = Bench(shutil.copytree(shop.root, tmp_path / "shop")), []
    for width in (3, 150):
        codes = [f"code_{n}" for n in range(width)]
        columns = ", ".join(f"{name} string" for name in codes)
        ws.write(f"tables/w{width}.sql", f"create table w{width} ({columns}, price bigint) {BY_DAY})")
        rows = [
            {
                **dict.fromkeys(codes, "a"),
                codes[-1]: code,
                "price": 1 + 9 * (day + code == PAIR + "y"),
                "dt": day,
            }
            for day, code in product(DAYS, "xyz")
        ]
        ws.load_rows(f"w{width}", rows)
        with caplog.at_level("DEBUG", "sqlkit"):
            caplog.clear()
            assert ws.explain(f"w{width}", "price", PAIR)["segments"][0]["where"] == {codes[-1]: "y"}
            counts.append(len(caplog.records))
    assert 3 < counts[0] == counts[1] < 25


def test_which_write(shop, tmp_path):
    ws = Bench(shutil.copytree(shop.root, tmp_path / "shop"))

    def origin():
        return ws.explanation(Question("margins", "margin", QUIET)).sentence.rpartition("It began in ")[2]

    ws.edit("tasks/margins/select.sql", "sum(price - cost)", "sum(price - cost) * shop")
    wrong = ws.run("margins", QUIET)
    ws.undo(ws.load_text("margins", f"shop,margin,dt\n1,1,{QUIET}\n", append=True).id)
    assert origin() == f"margins.margin, in run {wrong.id} of the task margins."
    with duckdb.connect(ws.root / ".sqlkit/warehouses/local/sqlkit_warehouse.duckdb") as outside:
        outside.execute('update "default".margins set margin = 999 where shop = 1 and dt = ?', [QUIET])
    assert origin() == f"margins.margin, which was changed outside sqlkit after run {wrong.id}."
    assert ws.explain("margins", "margin", QUIET)["origin"]["run"] is None
    ws.write("tables/costs.sql", "create table costs (shop int, cost bigint)")
    ws.write("tasks/margins/select.sql", "select shop, cost as margin, '${dt}' as dt from costs")
    assert (
        origin().endswith(": costs has no partitions to compare.")
        and "The trail ends at margins.margin" in origin()
    )


@pytest.mark.large
def test_faults_in_each_layer_of_the_demo(demo, tmp_path):
    ws = Bench(shutil.copytree(demo.root, tmp_path / "demo"))
    largest = (
        "select {0}_id from {1} where group_type = '{0}' group by {0}_id order by sum(order_cnt) desc limit 1"
    )
    members = {f"{level}_id": ws.one(largest.format(level, DWS)) for level in ("store", "brand")}
    days = trace_faults(ws, "2021-07-05", "2021-07-05", {**members, "order_from": "ios"})

    # A cell of the wide table, and a measure that takes only some of its source's rows.
    cell = ws.explain(DWS, "sale_amt", days[2], where={"store_id": members["store_id"]})
    assert (cell["segments"][0]["where"], cell["origin"]["table"]) == (
        {"order_from": "ios"},
        "yp_dwd.dwd_order_goods",
    )
    assert ws.explain(DWS, "ios_sale_amt", days[2])["origin"]["table"] == "yp_dwd.dwd_order_goods"
    # A festival is in every segment, and a month's figure is made of its days.
    month = ws.explain("rpt_store_rank", "sale_amt", "2021-11", against="2021-10")
    assert (month["origin"]["table"], month["origin"]["partition"]) == (
        "yp_ods.ods_order_goods",
        "2021-11-11",
    )
    assert ws.explain(DWS, "order_cnt", "2021-11-11")["segments"] == []
