"""Short ways to fill a workspace and to read it back."""

import csv
import gzip
import io
import json
import tomllib
from collections import Counter
from decimal import Decimal
from itertools import count
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sqlkit.api import Workspace
from sqlkit.engines.duckdb_file import FILE_NAME
from sqlkit.errors import RunError
from sqlkit.sql import build

CASES = Path(__file__).parent / "cases"
ZIPPER_CASES = tomllib.loads((CASES / "zipper.toml").read_text(encoding="utf-8"))["case"]
SALES_CASES = tomllib.loads((CASES / "sales.toml").read_text(encoding="utf-8"))
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="../shared/data is absent")

ZIPPER, ORDERS, DWS = "zipper_biz_emp", "yp_dwb.dwb_order_detail", "yp_dws.dws_sale_daycount"
SHOPS, GOODS = "yp_dwb.dwb_shop_detail", "yp_dwb.dwb_goods_detail"
QUOTES, RESPONSES = "sensitop.equd", "sensitop.equd_json_tmp"
AWKWARD_TEXTS = [
    "it's",
    '"q" `b`',
    "a\\b\\",
    "\\n \\u0041",
    "100% %s %(v)s ?",
    "${x} ${system:user.name}",
    "a\nb\r\tc",
]
AWKWARD_TEXTS += ["张三 😀", "'; drop table t; --", "/* c */", "", " ", "\\N", "NULL"]
_numbers = count()


class Bench(Workspace):
    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def outside(self):
        """Open the embedded warehouse as another program would."""
        return duckdb.connect(self.project().warehouse_folder(self.connection) / FILE_NAME)

    def configure(self, task, text):
        """Put settings at the top of a task's file, and sections at its end."""
        settings, bracket, sections = f"\n{text}".partition("\n[")
        name = f"tasks/{task}/task.toml"
        self.write(name, f"{settings}\n{(self.root / name).read_text(encoding='utf-8')}{bracket}{sections}\n")

    def load_text(self, table, text, **options):
        return self.load(table, self.write(f"in/{next(_numbers)}.csv", text), **options)

    def load_rows(self, table, rows, **options):
        """Through Parquet, so that NULL and the empty string stay apart."""
        path = self.write(f"in/{next(_numbers)}.parquet", "")
        pq.write_table(pa.Table.from_pylist(rows, self.project().table(table).schema), path)
        return self.load(table, path, **options)

    def load_response(self, name, *quotes, **options):
        return self.load(RESPONSES, self.write(f"in/{name}", response(*quotes)), **options)

    def rows(self, table):
        """A table's rows as a multiset of tuples."""
        names = self.project().table(table).names
        return bag(self.fetch(build.select(build.columns(names), table)).to_pylist())

    def expected(self, table, text):
        """CSV text as `rows` would give it."""
        definition = self.project().table(table)
        return bag({name: row[name] for name in definition.names} for row in typed_rows(definition, text))

    def one(self, sql, **values):
        [row] = self.sql(sql, values).to_pylist()
        return next(iter(row.values())) if len(row) == 1 else tuple(row.values())

    def runs_and_parts(self):
        return [each for run in self.ledger.newest() for each in (run, *self.ledger.parts(run.id))]

    def outcomes(self, run):
        return {each.partition: each.status for each in self.report(run.id).partitions}

    def findings(self, run):
        return {finding.check: finding for finding in self.report(run.id).findings if finding.count}


def bag(rows):
    return Counter(tuple(row.values()) if isinstance(row, dict) else tuple(row) for row in rows)


def typed_rows(table, text):
    def read(name, cell):
        kind = table.column(name).type
        readers = ((pa.types.is_floating, float), (pa.types.is_integer, int), (pa.types.is_decimal, Decimal))
        return next((reader for test, reader in readers if test(kind)), str)(cell) if cell else None

    return [
        {name: read(name, cell) for name, cell in row.items()} for row in csv.DictReader(io.StringIO(text))
    ]


def real_text(name):
    content = (REAL_DATA / name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode()


def refusal(action, *arguments, **options):
    """The record of a run that must fail."""
    with pytest.raises(RunError) as caught:
        action(*arguments, **options)
    return caught.value.run


def change(emp_id, position, time, ds, **others):
    """A row of biz_emp."""
    usual = {
        "emp_name": f"name {emp_id}",
        "org_id": "o1",
        "emp_score": 80.0,
        "createtime": "2018-03-01 09:00:00",
    }
    return {"emp_id": emp_id, **usual, "emp_posi": position, "modifytime": time, "ds": ds, **others}


def line(order_id, price, dt, **others):
    """A row of dwb_order_detail."""
    usual = {"goods_id": "g1", "store_id": "s1", "plat_fee": Decimal(1), "order_from": "ios"}
    return {"order_id": order_id, **usual, "total_price": Decimal(price), "dt": dt, **others}


def quote(stock, day, close=10.0, **others):
    return {"secID": stock, "tradeDate": day, "closePrice": close, "turnoverVol": 100, "isOpen": 1, **others}


def response(*quotes):
    return json.dumps({"retCode": 1, "retMsg": "Success", "data": quotes}, ensure_ascii=False)


def daily_sales(ws):
    """Each day's sale_amt, in order."""
    return ws.sql(f"select sale_amt from {DWS} where group_type = 'all' order by dt")["sale_amt"].to_pylist()


def seeds(count):
    """The first is in every run of the tests, and the others among the large ones."""
    return [0, *(pytest.param(seed, marks=pytest.mark.large) for seed in range(1, count))]
