"""Made-up rows for the built-in tables, as files to load, with the flaws that real deliveries have."""

import csv
from collections.abc import Collection
from datetime import timedelta
from operator import itemgetter
from pathlib import Path
from random import Random

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from sqlkit.starter.demo.catalog import make_goods, make_shops
from sqlkit.starter.demo.employees import make_employee_rows
from sqlkit.starter.demo.hive_tables import make_visits
from sqlkit.starter.demo.orders import make_order_lines
from sqlkit.starter.demo.shop_tables import Row, make_shop_tables
from sqlkit.starter.demo.source_database import write_source_database
from sqlkit.starter.demo.stocks import make_quotes, make_responses
from sqlkit.starter.demo.swipes import make_swipes

_PAYMENT_DELAY = timedelta(days=1)
_MONEY = pa.decimal128(36, 2)
# Every other column is a string.
_TYPES = {
    "emp_score": pa.float64(),
    "geval_scores": pa.int32(),
    "is_pay": pa.int32(),
    "update_time": pa.timestamp("us"),
    "order_amount": _MONEY,
    "total_price": _MONEY,
    "plat_fee": _MONEY,
    "delivery_fee": _MONEY,
}


def write_demo_files(
    folder: Path, seed: int = 1, subjects: Collection[str] = ("employees", "stocks", "sales")
) -> dict[str, list[Path]]:
    """Write the demo files into `folder`, and return them by table name, in load order."""
    folder.mkdir(parents=True, exist_ok=True)
    tables: dict[str, list[Row]] = {}
    # A generator for each subject, so that a change to one leaves the others' rows alone.
    if "employees" in subjects:
        tables["biz_emp"] = [row._asdict() for row in make_employee_rows(Random(f"employees {seed}"))]
    if "sales" in subjects:
        sales_random = Random(f"sales {seed}")
        shops, goods = make_shops(), make_goods(sales_random)
        lines = make_order_lines(sales_random, shops, goods)
        tables["yp_dwb.dwb_shop_detail"] = [row._asdict() for row in shops]
        tables["yp_dwb.dwb_goods_detail"] = [row._asdict() for row in goods]
        tables |= make_shop_tables(sales_random, lines)
        tables["test.t_user"] = make_visits(Random(f"visits {seed}"))
    files = {
        table: [_write_parquet(folder / f"demo_{table.rpartition('.')[2]}.parquet", rows)]
        for table, rows in tables.items()
    }
    if "stocks" in subjects:
        responses = make_responses(make_quotes(Random(f"stocks {seed}")))
        files["sensitop.equd_json_tmp"] = [
            _write_json(folder / name, each) for name, each in responses.items()
        ]
    return files


def write_demo_source(root: Path, seed: int = 1) -> Path:
    """Write the database that the extracts of the workspace `root` read."""
    swipes = make_swipes(Random(f"swipes {seed}"))
    return write_source_database(root, swipes, make_employee_rows(Random(f"employees {seed}")))


def write_corrected_orders(path: Path, orders: pa.Table) -> None:
    """Write a second delivery of one day's orders, in which the unpaid ones have since been paid."""
    rows = sorted(orders.to_pylist(), key=itemgetter("order_id", "update_time"))
    paid = {row["order_id"] for row in rows if row["is_pay"]}
    unpaid = {row["order_id"]: row for row in rows if row["order_id"] not in paid}
    rows += [
        {**row, "is_pay": 1, "update_time": row["update_time"] + _PAYMENT_DELAY} for row in unpaid.values()
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, orders.column_names)
        writer.writeheader()
        writer.writerows(rows)


def _write_parquet(path: Path, rows: list[Row]) -> Path:
    arrays = {name: pa.array([row[name] for row in rows], _TYPES.get(name, pa.string())) for name in rows[0]}
    pq.write_table(pa.table(arrays), path)
    return path


def _write_json(path: Path, response: object) -> Path:
    path.write_bytes(msgspec.json.encode(response) + b"\n")
    return path
