"""A fault in each layer is traced to its segment, table and run, on every engine."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import product
from random import Random

import pytest

from tests.qa.planted import LAYERS, trace_faults
from tests.support import GOODS, SHOPS


@pytest.mark.large
def test_faults_in_each_layer(blank):
    ws = blank.keep_only(
        "ods", "dwd", "sales", "marts", tasks=[task for tasks, _ in LAYERS for task in tasks]
    )
    ws.ready()
    random, orders, lines = Random(1), [], []
    for day, store, channel in product(range(27), "1234", ("ios", "android", "it's 小程序")):
        order = {"order_id": f"o{len(orders)}", "dt": str(date(2021, 3, 1) + timedelta(day))}
        details = {
            "store_id": f"s{store}",
            "order_from": channel,
            "is_pay": 1,
            "update_time": datetime(2021, 3, 1),
        }
        orders.append({**order, **details, "plat_fee": Decimal(random.randint(9, 11))})
        for n in range(4):
            price = Decimal(random.randint(90, 110))
            lines.append({**order, "order_goods_id": f"l{n}", "goods_id": f"g{n}", "total_price": price})
    shops = [
        {"id": f"s{n}", "store_name": f"店 {n}", "trade_area_id": f"t{n % 2}", "city_id": "c1"}
        for n in range(1, 5)
    ]
    ws.load_rows(SHOPS, shops)
    ws.load_rows(GOODS, [{"id": f"g{n}", "brand_id": f"b{min(n, 2)}"} for n in range(4)])
    ws.load_rows("yp_ods.ods_order", orders)
    ws.load_rows("yp_ods.ods_order_goods", lines)
    members = {"store_id": "s2", "order_from": "it's 小程序", "brand_id": "b2"}
    trace_faults(ws, "2021-03-01", "2021-03-22", members)
