"""Previews, reruns and batches on every engine."""

import pyarrow as pa
import pytest

from sqlkit.sql import build
from sqlkit.sql.tables import Column, Table
from sqlkit.staging.diff import differing_rows, noise_only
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


def test_noise_is_told_from_a_change_and_only_surplus_copies_are_listed(blank):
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
        assert noise_only(engine, table, old, new, ["dt"], [], {dt for dt, _ in sides["old"]}) == {"noise"}
        listed = differing_rows(engine, table, old, new, ["dt"], 20).to_pylist()
    assert bag(row for row in listed if row["dt"] == "copy") == bag([("before", "copy", 2.0)])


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
