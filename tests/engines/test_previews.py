"""Previews, reruns and batches on every engine."""

import pyarrow as pa
import pytest

from sqlkit.diff.comparison import differing_rows
from sqlkit.diff.plan import ColumnPair, DiffPlan
from sqlkit.diff.queries import DiffQueries
from sqlkit.diff.tolerance import Tolerance
from sqlkit.sql import build
from sqlkit.sql.tables import Column, Table
from sqlkit.staging.diff import noise_only
from tests.engines.support import CLUSTERS
from tests.runs.support import DAY, NEXT_DAY, define
from tests.support import ZIPPER, bag, change


@pytest.mark.only(*CLUSTERS)
def test_a_first_preview_creates_none_of_a_zippers_own_tables(blank):
    ws = blank.keep_only("employees")
    engine = ws.engine(writing=True)
    for name in ("biz_emp", ZIPPER):
        engine.create(ws.project().table(name))
    ws.load_rows("biz_emp", [change("1", "P1", "2019-07-25 09:00:00", "20190725")])
    before = engine.tables_in("default")
    preview = ws.run("employee_zipper", "20190725", dry_run=True)
    assert engine.tables_in("default") == before
    assert ws.confirm(preview.id).added == 1
    assert len(engine.tables_in("default")) == len(before) + 2
    assert ws.unneeded_work_tables() == set()


def test_noise_is_distinguished_from_a_change_and_only_surplus_copies_are_listed(blank):
    table = Table("sqlkit_work.t", (Column("dt", pa.string()), Column("v", pa.float64())))
    sides = {
        "old": [("noise", 0.3), ("noise", None), ("real", 1.0), ("null", None), ("copy", 2.0), ("copy", 2.0)],
        "new": [("noise", 0.1 + 0.2), ("noise", None), ("real", 1.001), ("null", 0.0), ("copy", 2.0)],
    }
    engine = blank.engine(writing=True)
    with engine.session():
        for side, rows in sides.items():
            engine.upload(f"sqlkit_work.{side}", pa.table(list(zip(*rows, strict=True)), table.schema))
        old, new = (build.select(build.columns(table.names), f"sqlkit_work.{side}") for side in sides)
        assert noise_only(
            engine, table, old, new, build.column("dt"), [], {dt for dt, _ in sides["old"]}
        ) == {"noise"}
        pairs = [ColumnPair(column.name, column, column, column.type) for column in table.columns]
        plan = DiffPlan(("old", "new"), pairs, ["dt"], Tolerance(), set())
        listed = differing_rows(DiffQueries(plan, engine, [old, new]), engine.query, 20)
    copies = [(row.effect, row.before) for row in listed if (row.before or row.after)["dt"] == "copy"]
    assert copies == [("removed", {"dt": "copy", "v": 2.0})]


@pytest.mark.only(*CLUSTERS)
def test_a_window_sees_only_its_own_day(blank):
    ws = blank.keep_only()
    define(
        ws,
        "with days as (select * from src where dt in (${partitions})) "
        "select dt, id, cast(sum(v) over (partition by id) as int) as v from days",
        settings="",
    )
    ws.ready().load_text("src", f"id,v,dt\n1,5,{DAY}\n1,7,{NEXT_DAY}")
    ws.run("t", start=DAY, end=NEXT_DAY)
    assert ws.rows("tgt") == bag([(1, 5, DAY), (1, 7, NEXT_DAY)])
