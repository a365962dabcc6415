"""Plant faults in the demo's loads, rebuild what is stale, and see whether `explain` traces each.

Run it as `python -m benchmarks.explain`.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import cycle, product
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import sqlkit
from sqlkit.api import Workspace

ORDERS, LINES, ROLLUP = "yp_ods.ods_order", "yp_ods.ods_order_goods", "yp_dws.dws_sale_daycount"
KINDS = ("store_id", "trade_area_id", "order_from", "brand_id")
FACTORS = (5, 10, 20)
# Eight days apart, so that few faults are each other's peers. The festivals are left out.
DAYS = [date(2021, 3, 1) + timedelta(8 * n) for n in range(31) if n not in (13, 14)]
MIN_SHARE = 0.1
"""A fault is planted in a member that has at least this much of its day."""


@dataclass(frozen=True)
class Fault:
    day: str
    measure: str
    origin: dict[str, Any]
    where: dict[str, str]
    equivalents: list[dict[str, str]]
    """The segments that have just the changed rows, such as the only store of an area."""


def rows_of(workspace: Workspace, table: str, day: str | None = None) -> list[dict[str, Any]]:
    return workspace.fetch(workspace.table_range(table).rows([day] if day else None)).to_pylist()


def plant(workspace: Workspace, day: str, kind: str, factor: int, random: Random) -> Fault:
    is_fee = kind != "brand_id" and random.random() < 0.5
    table, column, measure = (
        (ORDERS, "plat_fee", "plat_amt") if is_fee else (LINES, "total_price", "sale_amt")
    )
    shops = {row["id"]: row for row in rows_of(workspace, "yp_dwb.dwb_shop_detail")}
    goods = {row["id"]: row for row in rows_of(workspace, "yp_dwb.dwb_goods_detail")}
    orders = {row["order_id"]: row for row in rows_of(workspace, ORDERS, day)}

    def members(row: dict[str, Any]) -> dict[str, Any]:
        order = orders.get(row["order_id"], {})
        known = {**goods.get(row.get("goods_id"), {}), **shops.get(order.get("store_id"), {}), **order}
        return {name: known.get(name) for name in KINDS}

    rows, sums = rows_of(workspace, table, day), Counter[str]()
    for row in rows:
        sums[members(row)[kind]] += int(row[column] or 0)
    large = sorted(id for id, amount in sums.items() if id and amount >= sums.total() * MIN_SHARE)
    member = random.choice(large or [sums.most_common(1)[0][0]])
    changed = [row for row in rows if members(row)[kind] == member]
    for row in changed:
        row[column] = row[column] and row[column] * factor
    same = [
        {name: id}
        for name, id in members(changed[0]).items()
        if changed == [row for row in rows if members(row)[name] == id]
    ]
    path = workspace.root.parent / f"{day}.parquet"
    pq.write_table(pa.Table.from_pylist(rows, workspace.project().table(table).schema), path)
    origin = {"table": table, "column": column, "partition": day, "run": workspace.load(table, path).id}
    return Fault(day, measure, origin, {kind: member}, same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    random = Random(parser.parse_args().seed)
    with tempfile.TemporaryDirectory() as folder:
        workspace = sqlkit.init(Path(folder) / "demo")
        plans = cycle(random.sample(list(product(KINDS, FACTORS)), len(KINDS) * len(FACTORS)))
        faults = [plant(workspace, str(day), *next(plans), random) for day in DAYS]
        workspace.run_all(only="stale")
        snapshot, segments, origins = workspace.snapshot(), 0, 0
        for fault in faults:
            found = snapshot.explain(ROLLUP, fault.measure, fault.day)
            where = found["segments"][0]["where"] if found["segments"] else None
            segments += where in fault.equivalents
            origins += found["origin"] == fault.origin
            if where not in fault.equivalents or found["origin"] != fault.origin:
                ratio = found["value"] / found["usual"]
                print(f"{fault.day}, {fault.where}, total × {ratio:.1f}: {where}, {found['origin']}")
    print(f"Of {len(faults)} faults: the right segment first in {segments}, the right origin in {origins}.")


if __name__ == "__main__":
    main()
