"""A small shop with three days of sales, and a way to write rows without a run."""

import pyarrow as pa

from sqlkit.engines import Replacement
from sqlkit.sql.slices import Slice
from tests.support import GOODS, ORDERS, SHOPS, line

DAYS = ["2021-08-01", "2021-08-02", "2021-08-03"]


def shop_lines(day, price=10):
    """One order has three brands, which share its fee in thirds; another is of an unknown store."""
    thirds = [line(f"a{day}", price, day, goods_id=f"g{n}") for n in (1, 2, 3)]
    return [*thirds, line(f"b{day}", 7, day, store_id="s2"), line(f"c{day}", 5, day, store_id="unknown")]


def stock_shop(ws):
    def named(**ids):
        return {f"{k}_{part}": v for k, id in ids.items() for part, v in (("id", id), ("name", f"{k} {id}"))}

    rewrite(
        ws,
        SHOPS,
        [{"id": f"s{n}", "store_name": f"店 {n}", **named(city="c1", trade_area=f"t{n}")} for n in (1, 2)],
    )
    classes = {"max_class": "x", "mid_class": "y"}
    rewrite(
        ws, GOODS, [{"id": f"g{n}", **named(brand=f"b{n}", min_class=f"z{n}", **classes)} for n in (1, 2, 3)]
    )
    rewrite(ws, ORDERS, [row for day in DAYS for row in shop_lines(day)])
    return ws.run("sale_daycount", start=DAYS[0], end=DAYS[-1])


def rewrite(ws, name, rows):
    """Replace a table's rows, with no check and no run record."""
    table, engine = ws.project().table(name), ws.engine(writing=True)
    work = f"{engine.work_database}.behind_its_back"
    with engine.session():
        engine.prepare(table, written=True)
        slice, lost = Slice(), []
        if table.partition_by:
            filled, there = {(row[table.partition_by[0]],) for row in rows}, set(engine.partitions(table))
            slice, lost = Slice(table.partition_by, tuple(sorted(filled | there))), sorted(there - filled)
        engine.upload(work, pa.Table.from_pylist(rows, table.schema))
        engine.replace([Replacement(table, slice, work, dropped=lost)])
        engine.drop([work])
