import random
from decimal import Decimal

import pytest

from tests.models.rollup import dws_rows
from tests.support import DWS, GOODS, ORDERS, SALES_CASES, SHOPS, bag, line, refusal, typed_rows

TASK = "sale_daycount"


@pytest.fixture
def shop(ws):
    ws.load_text(SHOPS, SALES_CASES["shops"])
    ws.load_text(GOODS, SALES_CASES["goods"])
    return ws


@pytest.mark.parametrize("case", SALES_CASES["case"], ids=lambda case: case["name"])
def test_case(shop, case):
    shop.load_text(ORDERS, case["orders"])
    shop.run(TASK, "2021-08-31")
    assert shop.rows(DWS) == shop.expected(DWS, case["expect"])


@pytest.mark.parametrize("seed", range(4))
def test_random_lines_agree_with_the_model(shop, seed, monkeypatch):
    if seed == 3:
        # As with more counts than bits, and as on a cluster.
        monkeypatch.setattr("sqlkit.tasks.rollup.task._MAX_BITS", 0)
    rng, project = random.Random(seed), shop.project()
    orders = [
        {
            **dict.fromkeys(project.table(ORDERS).names),
            "order_id": f"o{(order := rng.randrange(60))}",
            "order_goods_id": rng.choice([None, "1", "2"]),
            "goods_id": rng.choice(["g1", "g2", "g3", "unknown", None]),
            "store_id": ["s1", "s2", "unknown", None][order % 4],
            "total_price": Decimal(rng.choice([0, rng.randrange(100_000)])) / 100,
            "plat_fee": rng.choice([None, Decimal(rng.randrange(1000)) / 100]),
            "order_from": rng.choice(["miniapp", "android", "ios", "pcweb", "other", None]),
            "evaluation_id": rng.choice([None, "e"]),
            "geval_scores": rng.choice([None, 6, 7]),
            "delievery_id": rng.choice([None, "d"]),
            "refund_id": rng.choice([None, None, "r"]),
            "dt": f"2021-08-0{rng.randint(1, 3)}",
        }
        for _ in range(500)
    ]
    shop.load_rows(ORDERS, orders)
    shop.run(TASK, start="2021-08-01", end="2021-08-03")
    dimensions = (
        typed_rows(project.table(t), SALES_CASES[n]) for t, n in ((SHOPS, "shops"), (GOODS, "goods"))
    )
    names = project.table(DWS).names
    assert shop.rows(DWS) == bag([row[name] for name in names] for row in dws_rows(orders, *dimensions))


def test_dropped_copies_are_reported_with_their_amount(shop):
    shop.load_rows(ORDERS, [line("o1", price, "2021-08-01") for price in (50, 40, 50)])
    finding = shop.findings(shop.run(TASK, "2021-08-01"))["repeated_lines"]
    assert finding.message == "Copies of order lines that were dropped: 2, with 90.00 on them."


@pytest.mark.parametrize(("table", "rows"), [(SHOPS, "shops"), (GOODS, "goods")])
def test_a_repeated_dimension_id_blocks(shop, table, rows):
    shop.load_text(table, SALES_CASES[rows], append=True)
    shop.load_rows(ORDERS, [line("o1", 50, "2021-08-01")])
    assert "would multiply sales" in refusal(shop.run, TASK, "2021-08-01").message
    assert not shop.rows(DWS)


@pytest.mark.large
def test_a_preview_shows_a_halved_revenue_that_row_counts_hide(shop):
    shop.load_rows(ORDERS, [line("o1", 100, "2021-08-01")])
    shop.run(TASK, "2021-08-01")
    shop.load_rows(ORDERS, [line("o1", 50, "2021-08-01")])
    preview = shop.run(TASK, "2021-08-01", dry_run=True)
    assert (preview.added, preview.changed, preview.removed) == (0, 8, 0)
    totals = shop.report(preview.id).totals
    assert (totals["sale_amt"], totals["order_cnt"], len(totals)) == ((100, 50), (1, 1), 16)


@pytest.mark.large
def test_sale_metrics_includes_both_ends(shop):
    shop.load_rows(ORDERS, [line("o1", day, f"2021-08-0{day}") for day in (1, 2, 3)])
    shop.run(TASK, start="20210801", end="2021/8/3")
    rows = shop.query("sale_metrics", {"group_type": "City", "from": "2021-08-02", "to": "20210803"})
    assert (rows["city_name"].to_pylist(), rows["sale_amt"].to_pylist()) == (["重庆"] * 2, [2, 3])
