"""QA of tables whose partitions are hours, or that have an open partition."""

from datetime import date

import pytest

from sqlkit.sql.periods import ISO_DAY, Period
from sqlkit.ui.date_range import DateRange, partition_range
from tests.runs import shapes
from tests.runs.backfills.support import task


def found(ws, table, **ends):
    return {row["check"]: row["partitions"] for row in ws.check(table, **ends) if row["count"]}


@pytest.mark.parametrize("open_end", ["9999-99-99", pytest.param("9999-12-31", marks=pytest.mark.large)])
def test_an_open_partition_is_examined_but_is_not_a_day(ws, open_end):
    tables = (shapes.ddl(name, "id int, back string", "dt string", "yyyy-MM-dd") for name in ("loans", "out"))
    shapes.define(ws, *tables)
    days = ISO_DAY.between("2024-03-01", "2024-03-10")
    rows = [{"id": n, "back": day, "dt": day} for day in days for n in range(5)]
    still_out = [{"id": n, "back": None, "dt": open_end} for n in range(500)]
    ws.load_rows("own.loans", rows + still_out)
    assert found(ws, "own.loans", start=days[0], end=open_end) == {}
    assert partition_range(ws.project().table("own.loans"), ws.fetch, None) == DateRange(
        date(2024, 3, 1), date(2024, 3, 10)
    )
    task(ws, "out", "own.out", f"select id, back from own.loans where dt in (${{dt}}, '{open_end}')")
    assert list(shapes.states(ws, "out")) == days

    # Neither the open partition nor any later day is closed to writes.
    assert ws.sign("own.loans")["end"] == days[-1]
    ws.load_rows("own.loans", [*still_out, *still_out, {"id": 1, "back": "x", "dt": "2024-03-11"}])
    assert found(ws, "own.loans", start=open_end, end=open_end)["repeated_rows"] == [open_end]


def test_an_hour_is_compared_with_the_same_hour_of_other_days(ws):
    shapes.define(ws, shapes.ddl("taps", "id int", "dt string, hr int", "yyyy-MM-dd/HH"))
    # Closed at night, and ten times as busy at noon.
    sizes = {p: 40 if p.endswith("12") else 4 for p in Period("yyyy-MM-dd/HH").between(20240301, 20240308)}
    sizes = {p: size for p, size in sizes.items() if "08" <= p[-2:] <= "15"}
    sizes |= {"2024-03-06/09": 60, "2024-03-04/14": 0}
    rows = [{"id": n, "dt": p[:10], "hr": int(p[-2:])} for p, size in sizes.items() for n in range(size)]
    ws.load_rows("own.taps", rows)
    assert found(ws, "own.taps") == {"missing_partitions": ["2024-03-04/14"], "flood": ["2024-03-06/09"]}
    assert found(ws, "own.taps", start="2024-03-07", end="2024-03-07") == {}
