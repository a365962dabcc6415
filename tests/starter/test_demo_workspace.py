"""What `sqlkit init` builds from the demo's raw rows."""

from collections import defaultdict
from datetime import time, timedelta
from random import Random

import pytest

import sqlkit
from sqlkit.starter.demo.catalog import make_goods, make_shops
from sqlkit.starter.demo.hive_tables import make_visits
from sqlkit.starter.demo.orders import make_order_lines
from sqlkit.starter.demo.swipes import make_swipes
from tests import layers
from tests.nights import VIEW
from tests.support import DWS, ORDERS, Bench, bag

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Bench(sqlkit.init(tmp_path_factory.mktemp("demo")).root)


def test_the_layers_give_the_generated_lines_again_and_sum_them(demo):
    random = Random("sales 1")
    assert demo.rows(ORDERS) == bag(make_order_lines(random, make_shops(), make_goods(random)))
    layers.assert_holds(demo, layers.modelled_marts(demo.sql(f"select * from {DWS}").to_pylist()))


def test_the_view_has_each_nights_last_exits(demo):
    swipes, shift = make_swipes(Random("swipes 1")), timedelta(hours=6)
    assert any(swipe.CollDT - swipe.OpDT > shift for swipe in swipes), "late upload"
    assert any(swipe.OutId is None for swipe in swipes), "visitor"
    last = {((s.OpDT - shift).date(), s.OutId): s for s in sorted(swipes, key=lambda s: (s.OpDT, s.id))}
    expected = bag(
        (swipe.TermID, student, swipe.OpDT, night, f"{night}{student}")
        for (night, student), swipe in last.items()
        if student and swipe.ioflag == 1 and (swipe.OpDT - shift).time() < time(17, 30)
    )
    assert len(expected) > 300
    assert bag(demo.sql(f"select * from {VIEW}").to_pylist()) == expected


def test_there_is_one_of_each_of_hives_tables(demo):
    def ids(source):
        return demo.sql(f"select id from {source} order by id")["id"].to_pylist()

    assert ids("xxo.t_external") == ids("xxo.t_5") == list(range(1, 13))
    assert ids("xxo.t5_view") == [2, 4, 6, 8, 10, 12]
    assert demo.sql("show partitions xxo.t_5").num_rows == 4
    assert ids("xxo.t_student where size(tel) > 0 and scores['math'] > 0 and addrs.post > 0") == [
        *range(1, 9)
    ]
    assert all("generated" in t.comment for t in demo.project().tables.values() if t.name.startswith("xxo."))


def test_visits_are_counted_by_month_by_day_and_by_both(demo):
    visits, expected = make_visits(Random("visits 1")), []
    for by_month, by_day in ((True, False), (False, True), (True, True)):
        groups = defaultdict(list)
        for visit in visits:
            groups[visit["month"] if by_month else None, visit["day"] if by_day else None].append(
                visit["userid"]
            )
        marks = int(not by_month), int(not by_day)
        expected += [(*key, len(users), len(set(users)), *marks) for key, users in groups.items()]
    assert bag(demo.query("user_visits").to_pylist()) == bag(expected)
