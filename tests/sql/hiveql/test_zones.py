"""The `timezone` of a DuckDB connection. The expected results are from Hive 2.3.7, started in each zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sqlkit.errors import InputError

ZONES = ["Asia/Shanghai", "America/New_York"]
ANSWERS = {
    "from_unixtime(0)": ("1970-01-01 08:00:00", "1969-12-31 19:00:00"),
    "from_unixtime(1564012800, 'yyyy-MM-dd HH XXX')": ("2019-07-25 08 +08:00", "2019-07-24 20 -04:00"),
    "from_unixtime(1636263000, 'HH:mm Z')": ("13:30 +0800", "01:30 -0400"),
    "from_unixtime(1636266600, 'HH:mm Z')": ("14:30 +0800", "01:30 -0500"),
    "unix_timestamp('2019-07-25 00:00:00')": ("1563984000", "1564027200"),
    "unix_timestamp('20190125', 'yyyyMMdd')": ("1548345600", "1548392400"),
    "unix_timestamp('2021-03-14 02:30:00')": ("1615660200", "1615707000"),
    "unix_timestamp('2021-11-07 01:30:00')": ("1636219800", "1636266600"),
    "unix_timestamp('1988-07-01 00:00:00')": ("583686000", "583732800"),
    "unix_timestamp('0000-00-00 00:00:00')": ("-62170185600", "-62170138800"),
    "unix_timestamp('9999-12-31 23:59:59')": ("253402271999", "253402318799"),
    "unix_timestamp('2019 +0100', 'yyyy Z')": ("1546297200", "1546297200"),
    "unix_timestamp(date '2019-07-25')": ("1563984000", "1564027200"),
    "cast(1564012800123 as timestamp)": ("2019-07-25 08:00:00.123", "2019-07-24 20:00:00.123"),
    "cast(1564012800.5 as timestamp)": ("2019-07-25 08:00:00.5", "2019-07-24 20:00:00.5"),
    "cast('2021-03-14 02:30:00' as timestamp)": ("2021-03-14 02:30:00", "2021-03-14 03:30:00"),
    "cast(timestamp '2019-07-25 10:11:12' as bigint)": ("1564020672", "1564063872"),
    "cast(timestamp '2019-07-25 10:11:12.5' as double)": ("1.5640206725E9", "1.5640638725E9"),
    "hash(timestamp '2019-07-25 10:11:12')": ("391005168", "391015968"),
    "date '2021-03-13' + 2 days": ("2021-03-15 00:00:00", "2021-03-15 01:00:00"),
    "timestamp '2021-01-31 23:00:00' + 2 months": ("2021-03-31 23:00:00", "2021-04-01 00:00:00"),
    "from_utc_timestamp('2019-07-25 10:11:12', 'Asia/Tokyo')": ("2019-07-25 19:11:12", "2019-07-25 19:11:12"),
    "from_utc_timestamp(1564012800000, 'GMT+8')": ("2019-07-25 16:00:00", "2019-07-25 04:00:00"),
    "to_utc_timestamp('2019-07-25 10:11:12', 'Europe/London')": (
        "2019-07-25 09:11:12",
        "2019-07-25 09:11:12",
    ),
}


def set_zone(ws, zone):
    ws.edit("sqlkit.toml", "[connections.local]", f'[connections.local]\ntimezone = "{zone}"')


@pytest.mark.parametrize("zone", ZONES)
def test_answers_are_those_of_a_hive_in_that_zone(ws, zone):
    set_zone(ws, zone)
    rows = ws.sql("select " + ", ".join(f"cast({sql} as string)" for sql in ANSWERS))
    results = {sql: column[0].as_py() for sql, column in zip(ANSWERS, rows.columns, strict=True)}
    assert results == {sql: answers[ZONES.index(zone)] for sql, answers in ANSWERS.items()}


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_clock_is_that_of_the_zone(ws, zone):
    """At any moment, one of these two has another date than UTC."""
    set_zone(ws, zone)
    before = datetime.now(UTC) - timedelta(seconds=1)
    [row] = ws.sql("select current_timestamp t, current_date d, unix_timestamp() n").to_pylist()
    after = datetime.now(UTC)
    assert before <= row["t"].replace(tzinfo=ZoneInfo(zone)) <= after
    assert row["d"] == row["t"].date()
    assert before.timestamp() <= row["n"] <= after.timestamp()


def test_stored_times_do_not_shift(ws):
    ws.sql("create table t (seen timestamp); insert into t values ('2021-03-14 02:30:00')", write=True)
    set_zone(ws, "America/New_York")
    assert ws.sql("select seen from t").to_pylist() == [{"seen": datetime(2021, 3, 14, 2, 30)}]


@pytest.mark.parametrize("zone", ["Asia/Shangai", "asia/shanghai", "CST", "+08:00", ""])
def test_an_unknown_zone_is_refused(ws, zone):
    set_zone(ws, zone)
    with pytest.raises(InputError, match=r"sqlkit\.toml.*`timezone`.*Asia/Shanghai"):
        ws.project()


def test_a_hive_server_has_its_own_zone(ws):
    hive = '[connections.prod]\nengine = "hive"\nhost = "127.0.0.1"\ntimezone = "Asia/Shanghai"\n'
    ws.edit("sqlkit.toml", "[connections.local]", f"{hive}[connections.local]")
    with pytest.raises(InputError, match="hive takes no `timezone`"):
        ws.project()


def test_a_view_follows_the_zone(ws):
    ws.sql("create view epoch as select from_unixtime(0) as t", write=True)
    assert ws.sql("select t from epoch").to_pylist() == [{"t": "1970-01-01 00:00:00"}]
    set_zone(ws, "Asia/Shanghai")
    assert ws.sql("select t from epoch").to_pylist() == [{"t": "1970-01-01 08:00:00"}]
