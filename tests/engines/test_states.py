"""The queries that find the states of zippers, of tasks that join them by date, and of derived partitions."""

import pytest

from sqlkit.sql.slices import Slice
from sqlkit.staging.fingerprint import fingerprints
from sqlkit.tasks import read_task
from sqlkit.tasks.zipper.freshness import is_edited
from sqlkit.tasks.zipper.state import read_state
from tests.runs.backfills.shop import AS_OF, DAYS, FACTS, define_shop, deliver, sell, wanted
from tests.runs.backfills.support import task


@pytest.mark.large
def test_a_late_snapshot_an_edit_and_a_partition_from_a_column(blank):
    ws = define_shop(blank.keep_only())
    task(ws, "facts", "facts", FACTS.replace(AS_OF.format("s.dt"), AS_OF.format("substr(s.sold_at, 1, 10)")))
    task(ws, "totals", "totals", "select 'a' as tier, id as n from sales where sold_at like '${mon}%'")
    ws.ready()
    deliver(ws, dict(zip(DAYS[:3], ["plain", "plain", "gold"], strict=True)))
    sell(ws, DAYS[:4])
    assert list(wanted(ws, "totals")) == ["2021-02", "2021-03"]
    ws.run("tiers", DAYS[2])
    ws.run("facts", start=DAYS[0], end=DAYS[3])
    deliver(ws, {DAYS[1]: "silver"})
    assert list(wanted(ws, "tiers")) == [DAYS[1]]
    ws.run("tiers", DAYS[1])
    assert wanted(ws, "facts") == {DAYS[2]: f"The versions of tiers changed for {DAYS[1]}."}

    zipper, engine = read_task(ws.project(), "tiers"), ws.engine()
    with engine.session():
        state = read_state(engine.query, zipper.state)
        assert not is_edited(zipper, engine, state)
        assert [state.fingerprint] == fingerprints(engine, [(zipper.target, Slice().rows(zipper.target))])
    ws.sql("insert overwrite table tiers select id, 'x', note, start_date, end_date from tiers", write=True)
    assert list(wanted(ws, "tiers")) == DAYS[:3]
