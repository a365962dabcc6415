import random
from datetime import datetime, timedelta

import pytest

from sqlkit.errors import InputError, RefusedError
from tests.support import refusal
from tests.tasks.extract.support import ACCESS, ids, own_extract, watermark, wrote


@pytest.mark.large
def test_bounds_exclude_their_start_and_include_their_end(ws, source):
    times = ["01 09:59:59", "01 10:00:00", "01 10:00:01", "01 23:59:59", "02 00:00:00", "02 00:00:01"]
    source.swipes(*((number, f"2017-03-{at}") for number, at in enumerate(times, 1)))
    source.swipes((7, "2017-03-01 12:00:00", {"OutId": None}), (8, "2017-03-01 12:00:00", {"OutId": " "}))
    ws.run(ACCESS, start="2017-03-01 10:00:00", end="2017-03-02 00:00:00")
    assert (ids(ws), watermark(ws)) == ([3, 4, 5], "2017-03-02 00:00:00")
    ws.undo()
    ws.run(ACCESS, "20170301")
    assert (ids(ws), watermark(ws)) == ([1, 2, 3, 4], "2017-03-01 23:59:59")
    ws.run(ACCESS, start="2017-03-02", end="2017-03-02")
    assert (ids(ws), watermark(ws)) == ([1, 2, 3, 4, 5, 6], "2017-03-01 23:59:59")


def test_late_and_corrected_rows_arrive_once_and_later_ones_are_reported(ws, source):
    source.swipes((1, "2017-03-01 08:00:00"), (2, "2017-03-10 08:00:00"))
    ws.run(ACCESS)
    source.swipes((2, "2017-03-10 08:00:00", {"ioflag": 1}), (3, "2017-03-10 08:00:00"))
    source.swipes((4, "2017-03-07 08:00:00"), (5, "2017-03-06 23:59:59"), (6, None))
    run = ws.run(ACCESS)
    assert (wrote(run), ids(ws)) == ((2, 1, 0), [1, 2, 3, 4])
    assert {name: found.count for name, found in ws.findings(run).items()} == {
        "missed_rows": 1,
        "no_watermark": 1,
    }
    assert wrote(ws.run(ACCESS, rebuild=True)) == (1, 0, 0)
    with pytest.raises(RefusedError, match="builds on"):
        ws.undo(run.id)


@pytest.mark.large
def test_a_watermark_pushed_ahead_by_a_wrong_clock_is_noticed_and_can_be_put_back(ws, source):
    source.swipes((1, "2017-03-01 08:00:00"), (2, "2099-01-01 00:00:00"))
    ws.run(ACCESS)
    source.swipes((3, "2017-03-02 08:00:00"))
    assert ws.findings(ws.run(ACCESS))["missed_rows"].count == 1
    assert "is past it" in ws.report(ws.run(ACCESS, "2017-03-02").id).partitions[0].reason
    ws.run(ACCESS, "2017-03-02", rebuild=True)
    assert (ids(ws), watermark(ws)) == ([1, 2, 3], "2017-03-02 08:00:00")


@pytest.mark.large
def test_the_latest_of_a_repeated_key_wins_also_when_old_rows_are_read_again(ws, source):
    source.run("create table own (id int, serial_no int, remark varchar(9))")
    source.run("insert into own values (1, 10, 'old'), (1, 20, 'new'), (2, 11, 'same'), (2, 11, 'same')")
    own_extract(
        ws, "id int, seq bigint, remark string", "watermark = 'seq'\nlook_back = 5\ncolumns.seq = 'serial_no'"
    )
    assert ws.findings(ws.run("own"))["key_conflicts"].count == 2
    assert wrote(ws.run("own", start=0, end=15)) == (0, 0, 0)
    assert sorted(ws.rows("own.rows")) == [(1, 20, "new"), (2, 11, "same")]
    source.run("insert into own values (null, 21, 'no key'), (3, 22, 'waits')")
    assert "no key: 1" in refusal(ws.run, "own").message
    assert (ids(ws, "own.rows"), watermark(ws, "own.rows")) == ([1, 2], "20")


@pytest.mark.large
def test_adopting_carries_on_from_another_jobs_rows(ws, sqlite):
    ws.load_text("access_record", "id,OpDT,name\n1,2017-03-01 08:00:00,theirs\n2,2017-03-09 08:00:00,theirs")
    sqlite.swipes((1, "2017-03-01 08:00:00"), (2, "2017-03-09 08:00:00"), (3, "2017-03-10 08:00:00"))
    ws.adopt(ACCESS)
    assert watermark(ws) == "2017-03-09 08:00:00"
    assert wrote(ws.run(ACCESS)) == (1, 1, 0)
    assert ws.one("select name from access_record where id = 1") == "theirs"


@pytest.mark.large
def test_a_watermark_is_refused_under_other_settings_or_in_a_newer_format(ws, sqlite, monkeypatch):
    sqlite.swipes((1, "2017-03-01 08:00:00", {"CollDT": "2017-03-02 08:00:00"}))
    ws.run(ACCESS)
    ws.edit(f"tasks/{ACCESS}/task.toml", 'watermark = "OpDT"', 'watermark = "CollDT"')
    assert "other settings" in refusal(ws.run, ACCESS).message
    ws.run(ACCESS, rebuild=True)
    assert watermark(ws) == "2017-03-02 08:00:00"
    monkeypatch.setattr("sqlkit.tasks.extract.state.EXTRACT_FORMAT", 0)
    assert "newer sqlkit" in refusal(ws.run, ACCESS).message


@pytest.mark.large
def test_chunks_add_up(ws, source, monkeypatch):
    monkeypatch.setattr("sqlkit.staging.spool.CHUNK_BYTES", 1)
    monkeypatch.setattr("sqlkit.tasks.extract.source_table._MAX_ROWS", 7)
    source.swipes(*((number, "2017-03-01 08:00:00") for number in range(500)))
    ws.run(ACCESS)
    assert ids(ws) == list(range(500))
    assert not [name for name in ws.engine().work_tables() if "chunk" in name]


@pytest.mark.large
def test_any_order_of_runs_and_undos_ends_with_the_sources_rows(ws, source):
    rng, now, truth = random.Random(5), datetime(2017, 3, 1), {}
    for _ in range(15):
        now += timedelta(hours=rng.randrange(60))
        for _ in range(rng.randrange(1, 6)):
            truth[len(truth)] = now - timedelta(hours=rng.choice([0, 0, 1, 72]))
        source.swipes(*((number, str(at)) for number, at in truth.items()))
        run = ws.run(ACCESS, rng.choice([None, now - timedelta(hours=5)]))
        if run.can_undo and rng.random() < 0.3:
            ws.undo()
    assert not ws.findings(ws.run(ACCESS))
    rows = ws.sql("select id, OpDT, subopdt, subsixhour from access_record order by id").to_pylist()
    shifted = {number: at - timedelta(hours=6) for number, at in truth.items()}
    assert [tuple(row.values()) for row in rows] == [
        (n, truth[n], at, at.date()) for n, at in shifted.items()
    ]


@pytest.mark.parametrize(
    "bounds",
    [
        {"value": "March"},
        {"value": "2017-03-01 10:00:00+08:00"},
        {"start": "2017-03-02", "end": "2017-03-01"},
    ],
)
def test_wrong_bounds_start_no_run(ws, bounds):
    with pytest.raises(InputError, match=r"is not a day|Nothing is after"):
        ws.run(ACCESS, **bounds)
    assert not ws.runs()
