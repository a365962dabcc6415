"""The old jobs. They use the engine alone: no task, no mapping, no check and no ledger."""

from dataclasses import replace
from decimal import Decimal
from itertools import count
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Replacement
from sqlkit.sql import build
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Column
from tests.support import DWS, GOODS, ORDERS, SHOPS, bag, change, line

SOURCE, THEIR_ZIPPER, FULL_EXTRACT = "ods.biz_emp", "dw.emp_zipper", "20190725"
_HERE = Path(__file__).parent
_numbers = count()

CHANGES = [
    *(change(emp_id, "P5", "2019-06-01 09:00:00", FULL_EXTRACT) for emp_id in "123456"),
    # Two changes in a day, whose rows will be dropped.
    change("6", "P6", "2019-07-26 09:00:00", "20190726"),
    change("6", "P7", "2019-07-26 15:00:00", "20190726"),
    # A rename.
    change("2", "P5", "2019-07-26 10:00:00", "20190726", emp_name="renamed"),
    change("4", "P6", "2019-07-26 10:00:00", "20190726"),
    # This day is run twice, and its rows survive.
    change("1", "P6", "2019-07-27 10:00:00", "20190727"),
    change("3", "P8", "2019-07-27 09:00:00", "20190727"),
    change("3", "P7", "2019-07-27 15:00:00", "20190727"),
]
NEXT_DAY = [
    change("1", "P7", "2019-07-28 10:00:00", "20190728"),
    change("2", "P6", "2019-07-28 10:00:00", "20190728", emp_name="renamed"),
    change("4", "P6", "2019-07-28 10:00:00", "20190728"),
    change("7", "P1", "2019-07-28 10:00:00", "20190728"),
]
LINES = [
    line(order, price, f"2021-08-0{day}", goods_id=goods, plat_fee=Decimal(3))
    for day in (1, 2, 3)
    for order, price, goods in (
        (f"a{day}", 10 * day, "g1"),
        (f"a{day}", 20 * day, "g2"),
        (f"b{day}", 5, "g1"),
    )
]


class OldJobs:
    def __init__(self, ws):
        self.engine, ours = ws.engine(writing=True), ws.project().tables
        self.tables = {t.name: t for t in parse_tables((_HERE / "tables.sql").read_text(), "tables.sql")}
        if dws := ours.get(DWS):
            *own, day = dws.columns
            columns = (*reversed(own), Column("checked_by", pa.string()), day)
            self.tables |= {DWS: replace(dws, columns=columns), SHOPS: ours[SHOPS], GOODS: ours[GOODS]}

    def create(self, *names):
        for name in names:
            self.engine.create(self.tables[name])

    def put(self, name, rows):
        """Overwrite a table, or the partitions that the rows are of."""
        table = self.tables[name]
        self.engine.upload(work := self._work_name(), pa.Table.from_pylist(rows, table.schema))
        by = table.partition_by
        self._write(table, sorted({row[by[0]] for row in rows}) if by else None, work)

    def overwrite(self, name, query, partitions=None):
        self.engine.stage(work := self._work_name(), query)
        self._write(self.tables[name], partitions, work)

    def rows(self, name):
        return self.engine.query(Slice().rows(self.tables[name])).to_pylist()

    def content(self, name):
        return bag(self.rows(name))

    def merge(self, ds):
        self.overwrite(THEIR_ZIPPER, _query("merge", ds=ds, full_extract=FULL_EXTRACT))

    def roll_up(self, *days):
        """It appends, so a rerun doubles its days."""
        table, sums = self.tables[DWS], _query("rollup", days=list(days))
        given = {name: build.column(name) for name in sums.named_selects} | {
            "checked_by": build.literal("finance")
        }
        new = build.select([build.typed(given.get(c.name, exp.null()), c) for c in table.columns], sums)
        # Hive 2.3 cannot plan a map join inside a union.
        self.engine.stage(work := self._work_name(), new)
        both = (Slice.of_partitions("dt", days).rows(table), Slice().rows(table, work))
        self.overwrite(DWS, build.union_all(both), days)
        self.engine.drop([work])

    def drop_partitions(self, name, *values):
        table = self.tables[name]
        self.engine.stage(
            work := self._work_name(), Slice.of_partitions(table.partition_by[0], []).rows(table)
        )
        self._write(table, values, work, dropped=[(value,) for value in values])

    def build_zipper(self):
        with self.engine.session():
            self.create(SOURCE, THEIR_ZIPPER)
            self.put(SOURCE, [*CHANGES, *NEXT_DAY])
            for ds in (FULL_EXTRACT, "20190726", "20190727", "20190727"):
                self.merge(ds)
            self.drop_partitions(SOURCE, FULL_EXTRACT, "20190726")

    def build_sales(self):
        with self.engine.session():
            self.create(ORDERS, SHOPS, GOODS, DWS)
            self.put(ORDERS, LINES)
            self.put(SHOPS, [{"id": "s1", "store_name": "Store 1", "city_id": "c1", "city_name": "City 1"}])
            goods = [{"id": f"g{n}", "brand_id": f"b{n}", "max_class_id": "m1"} for n in (1, 2)]
            self.put(GOODS, goods)
            self.roll_up("2021-08-01", "2021-08-02")
            self.roll_up("2021-08-02")

    def _write(self, table, partitions, work, **more):
        slice = Slice() if partitions is None else Slice.of_partitions(table.partition_by[0], partitions)
        self.engine.replace([Replacement(table, slice, work, **more)])
        self.engine.drop([work])

    def _work_name(self):
        return f"{self.engine.work_database}.old_job_{next(_numbers)}"


def their_table(ws, ddl, rows=()):
    old_jobs, [table] = OldJobs(ws), parse_tables(ddl, "a test")
    old_jobs.tables[table.name] = table
    old_jobs.create(table.name)
    if rows:
        old_jobs.put(table.name, rows)
    return old_jobs


def quotes_ddl(ws, name, partitioned, more=""):
    ddl = (ws.root / "tables/stocks.sql").read_text().partition("create table sensitop.equd ")[2]
    ddl = ddl.replace("'Traded'", f"'Traded'{more}")
    return f"create table {name} {ddl if partitioned else ddl.partition('partitioned by')[0]}"


def accept_proposals(ws):
    """Paste what `doctor` proposes. Gives the tables concerned."""
    remarks = [remark for remark in ws.doctor() if remark["proposal"]]
    for remark in remarks:
        with (ws.root / remark["file"]).open("a", encoding="utf-8") as file:
            print(f"\n{remark['proposal']}", file=file)
    return {remark["subject"] for remark in remarks}


def _query(name, **values):
    return parse_sql_file((_HERE / f"{name}.sql").read_text(), name).bind(values)
