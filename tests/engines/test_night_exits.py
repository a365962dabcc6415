"""The view of night exits and its page's queries, on every engine."""

from datetime import date, datetime

import pytest

from sqlkit.ui.date_range import DateRange
from sqlkit.ui.nights.data import PersonOut
from sqlkit.ui.queries import count_rows
from tests.nights import CASE, SWIPES, VIEW, nights_of

FIRST, SECOND, THIRD = (date(2017, 3, day) for day in (1, 2, 3))
# subsixhour is wrong on purpose. A blank id is no student, and the last exit is one of the small hours.
# One student is renamed, and the old name sorts last.
LATER = """id,TermID,OutId,OpDT,ioflag,name,subsixhour
21,9,stays-out,2017-03-02 12:00:00,0,赵三,2000-01-01
22,9,stays-out,2017-03-02 22:00:00,1,张三,2000-01-01
23,9," ",2017-03-02 22:00:00,1,,
24,9,no-time,,1,,
25,9,small-hours,2017-03-04 01:00:00,1,,
"""


@pytest.mark.essential
def test_the_worked_case_then_later_swipes(blank):
    ws = blank.keep_only("access", tasks=[VIEW]).ready()
    ws.load_text(SWIPES, CASE["records"])
    nights = nights_of(ws)
    assert not nights.view_exists()
    ws.run(VIEW)
    rows = ws.sql(f"select * from {VIEW}")
    header, *expected = CASE["expect"].split("\n")[:-1]
    assert ",".join(rows.column_names).lower() == header.lower()
    assert sorted(",".join(map(str, row.values())) for row in rows.to_pylist()) == expected
    assert [type(column[0].as_py()) for column in rows.columns] == [int, str, datetime, date, str]

    ws.load_text(SWIPES, LATER, append=True)
    trend, span = nights.trend(), DateRange(FIRST, SECOND)
    assert (trend.counts, trend.latest_swipe) == ({FIRST: 5, SECOND: 1, THIRD: 0}, datetime(2017, 3, 4, 1))
    assert nights.people_out(span)[:2] == [
        PersonOut("stays-out", "张三", 2, SECOND),
        PersonOut("0042", None, 1, FIRST),
    ]
    [row] = ws.fetch(nights.out_on_last_night(span).limit(9)).to_pylist()
    assert list(row.values()) == ["stays-out", "张三", "2017-03-02 22:00:00", "9", 2]
    assert count_rows(ws.fetch, nights.out_on_last_night(DateRange(FIRST, FIRST))) == 5
    assert nights.find("张", 5) == nights.find("赵", 5) == {"stays-out": "张三"}
    swipes = nights.swipes("stays-out", span)
    assert [(s.night, s.going_out, s.stayed_out) for s in swipes] == [
        (night, out, out) for night in (FIRST, SECOND) for out in (False, True)
    ]
