"""Plant a fault in each layer of the retail warehouse, and check that `explain` traces it."""

from datetime import date, timedelta

from tests.support import DWS, GOODS, ORDERS

DM = "yp_dm.dm_sale"
FACTOR = 20
# Each layer's tasks, and then the faults in its tables: the column, and the kind of segment.
LAYERS = [
    (
        (),
        [("yp_ods.ods_order", "plat_fee", "store_id"), ("yp_ods.ods_order_goods", "total_price", "brand_id")],
    ),
    (("dwd_order", "dwd_order_goods"), [("yp_dwd.dwd_order_goods", "total_price", "order_from")]),
    (("dwb_order_detail",), [(ORDERS, "plat_fee", "order_from")]),
    (("sale_daycount",), [(DWS, "sale_amt", "store_id")]),
    (("dm_sale",), [(DM, "plat_amt", "brand_id")]),
    (("rpt_daily_sale",), []),
]


def trace_faults(ws, first, monday, members):
    """Plant a fault on each day from `monday` on, in one of `members`. The tasks run from `first`."""
    days = [str(date.fromisoformat(monday) + timedelta(n)) for n in range(6)]
    brands = {row["id"]: row["brand_id"] for row in ws.sql(f"select id, brand_id from {GOODS}").to_pylist()}
    orders = ws.sql("select * from yp_ods.ods_order where dt >= ${first}", first=monday).to_pylist()
    orders, expected = {row["order_id"]: row for row in orders}, {}
    for tasks, faults in LAYERS:
        for task in tasks:
            ws.run(task, start=first, end=days[-1])
        for table, column, kind in faults:
            day = days[len(expected)]
            rows = ws.fetch(ws.table_range(table).rows([day])).to_pylist()
            if table in (DWS, DM):
                daily = [row for row in rows if row.get("time_type", "date") == "date"]
                [member] = [row for row in daily if row[kind] == members[kind]]
                [total] = [row for row in daily if row["group_type"] == "all"]
                total[column] += member[column] * (FACTOR - 1)
                member[column] *= FACTOR
            for row in rows if table not in (DWS, DM) else ():
                ids = {**orders[row["order_id"]], "brand_id": brands.get(row.get("goods_id"))}
                if ids[kind] == members[kind]:
                    row[column] *= FACTOR
            origin = {"table": table, "column": column, "partition": day, "run": ws.load_rows(table, rows).id}
            expected[day] = ({kind: members[kind]}, origin)

    results = {
        day: ws.explain("rpt_daily_sale", "plat_amt" if "plat" in origin["column"] else "sale_amt", day)
        for day, (_, origin) in expected.items()
    }
    assert {day: (r["segments"][0]["where"], r["origin"]) for day, r in results.items()} == expected
    assert [len(result["path"]) for result in results.values()] == [6, 6, 5, 4, 3, 2]
    # The fee is repeated on each line of an order, but the channel's figure is the rollup's.
    channel, total = results[days[3]]["segments"][0], results[days[3]]["value"]
    assert total / 2 < channel["value"] < total
    return days
