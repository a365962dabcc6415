"""The demo rows are repeatable, block no run, and have each flaw that they are meant to show."""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from random import Random

import pyarrow.parquet as pq
import pytest

import sqlkit
from sqlkit.starter import filling
from sqlkit.starter.demo import write_demo_files
from sqlkit.starter.demo.catalog import make_goods, make_shops
from sqlkit.starter.demo.orders import make_order_lines
from sqlkit.starter.tour import current_tour
from tests.layers import SUBJECTS
from tests.support import ZIPPER, Bench

pytestmark = pytest.mark.large

QUOTES = "sensitop.equd_json_tmp"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_demo_files(tmp_path_factory.mktemp("demo"))


def read(files, table):
    (path,) = files[table]
    return pq.read_table(path).to_pylist()


def contents(files):
    return {path.name: path.read_bytes() for paths in files.values() for path in paths}


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def test_tables_come_in_load_order(files):
    assert list(files) == [
        "biz_emp",
        "yp_dwb.dwb_shop_detail",
        "yp_dwb.dwb_goods_detail",
        *(f"yp_ods.ods_{subject}" for subject in SUBJECTS),
        "test.t_user",
        QUOTES,
    ]


def test_the_seed_decides_every_byte(files, tmp_path):
    first = contents(files)
    again = contents(write_demo_files(tmp_path / "again"))
    other = contents(write_demo_files(tmp_path / "other", seed=2))
    assert [name for name in first if first[name] != again[name]] == []
    differing = {name for name in first if first[name] != other[name]}
    assert {"demo_biz_emp.parquet", "demo_ods_order.parquet", "demo_2016.json"} <= differing


def test_employees(files):
    rows = read(files, "biz_emp")
    careers = grouped(sorted(rows, key=lambda row: row["modifytime"]), "emp_id")
    steps = [step for career in careers.values() for step in pairwise(career)]
    changes = [row for row in rows if row["ds"] > "20190725"]

    def day(row):
        return row["modifytime"][:10].replace("-", "")

    def state(row):
        return row["emp_name"], row["org_id"], row["emp_score"], row["emp_posi"]

    assert 1800 < len(careers) < 2200
    assert min(row["ds"] for row in rows) == "20190725"
    assert all(row["emp_name"].endswith(("(demo)", "（演示）")) for row in rows)
    assert all(row["createtime"] <= row["modifytime"] and day(row) <= row["ds"] for row in rows)
    assert len({state(row) for row in careers[min(careers)]}) >= 10

    assert any(day(a) == day(b) and state(a) != state(b) for a, b in steps), "two changes in a day"
    assert any(day(row) < row["ds"] for row in changes), "late row"
    assert any(state(a) == state(b) for a, b in steps), "row that changes nothing"
    assert any(row["emp_score"] is None for row in rows), "NULL score"
    assert any(a["emp_name"] != b["emp_name"] for a, b in steps), "rename"
    assert any(a["emp_posi"] == "left" != b["emp_posi"] for a, b in steps), "rehire"


def test_stocks(files):
    responses = {path.name: json.loads(path.read_bytes()) for path in files[QUOTES]}
    quotes = [quote for year in range(1990, 2017) for quote in responses[f"demo_{year}.json"]["data"]]
    by_key = {(quote["secID"], quote["tradeDate"]): quote for quote in quotes}
    stocks = grouped(quotes, "secID")
    steps = [step for stock in stocks.values() for step in pairwise(stock)]

    assert len(stocks) == 30
    assert 90_000 < len(by_key) == len(quotes) < 110_000
    assert (quotes[0]["tradeDate"], quotes[-1]["tradeDate"]) == ("1990-12-19", "2016-12-30")
    for quote in quotes:
        assert len(quote) == 22
        if quote["isOpen"]:
            body = quote["openPrice"], quote["closePrice"]
            assert 0 < quote["lowestPrice"] <= min(body) <= max(body) <= quote["highestPrice"]
        else:
            assert quote["openPrice"] == quote["highestPrice"] == quote["lowestPrice"] == 0
            assert quote["turnoverVol"] == 0

    def adjusted(quote):
        return quote["closePrice"] * quote["accumAdjFactor"]

    assert any(not quote["isOpen"] for quote in quotes), "suspension"
    assert any(b["closePrice"] < 0.7 * a["closePrice"] for a, b in steps), "split"
    assert all(0.88 < adjusted(b) / adjusted(a) < 1.12 for a, b in steps), "adjusting hides the splits"
    assert {response["retCode"] for response in responses.values()} == {1, -1, -7}
    restated = responses[max(responses)]["data"]
    assert restated and all(quote != by_key[quote["secID"], quote["tradeDate"]] for quote in restated)


def test_sales(files):
    random = Random("sales 1")
    lines = [line._asdict() for line in make_order_lines(random, make_shops(), make_goods(random))]
    orders = grouped(lines, "order_id")
    repeated = [copies for copies in grouped(lines, "order_goods_id").values() if len(copies) > 1]
    by_day = Counter(line["dt"] for line in lines)

    assert 40_000 < len(lines) < 60_000
    assert len(by_day) == 365
    assert by_day.most_common(1)[0][0] == "2021-11-11"
    assert {line["geval_scores"] for line in lines} == {None, *range(1, 11)}
    assert any(len(order) > 1 for order in orders.values())
    assert all(len({line["plat_fee"] for line in order}) == 1 for order in orders.values())
    for column in ("evaluation_id", "refund_id"):
        assert any(copies[0][column] != copies[1][column] for copies in repeated), column
    for table, column in (("yp_dwb.dwb_shop_detail", "store_id"), ("yp_dwb.dwb_goods_detail", "goods_id")):
        rows = read(files, table)
        known = {row["id"] for row in rows}
        assert len(known) == len(rows)
        assert 0 < sum(line[column] not in known for line in lines) < len(lines) / 100

    received = read(files, "yp_ods.ods_order")
    states = {id: {row["is_pay"] for row in rows} for id, rows in grouped(received, "order_id").items()}
    assert {id for id, found in states.items() if 1 in found} == orders.keys()
    assert {0} in states.values() and {0, 1} in states.values(), "unpaid, and paid later"
    for subject in SUBJECTS:
        rows = read(files, f"yp_ods.ods_{subject}")
        assert len({tuple(row.values()) for row in rows}) < len(rows), f"repeated {subject}"


@pytest.mark.large
def test_a_demo_whose_filling_was_interrupted_goes_on(tmp_path, demo, monkeypatch):
    def fail(*arguments):
        raise OSError("The disk is full.")

    filling.begin(root := sqlkit.init(tmp_path / "demo", empty=True).root)
    monkeypatch.setattr("os.nice", lambda increment: 0)
    with monkeypatch.context() as patch:
        patch.setattr("sqlkit.starter.demo.write_corrected_orders", fail)
        filling.fill_the_rest(str(root))
    state = filling.progress(root)
    assert (state.step, state.error) == ("Preparing the tour", "The disk is full.")
    # These two write files and tables that exist by now.
    state.done = [step for step in state.done if not step.startswith(("Making", "Writing"))]
    filling._save(root, state)
    filling.fill_the_rest(str(root))
    filled = Bench(root)
    assert not filling.progress(root) and current_tour(filled).step == "deliver"
    assert [filled.rows(name) for name in (ZIPPER, "xxo.t_5")] == [
        demo.rows(name) for name in (ZIPPER, "xxo.t_5")
    ]
