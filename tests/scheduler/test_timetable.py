from datetime import UTC, datetime, timedelta

import pytest

from sqlkit.errors import InputError
from sqlkit.scheduler.timetable import due_firings, partition_range, scheduled_task
from sqlkit.sql.periods import Period
from sqlkit.tasks.schedule import Schedule

DAY, MONTH, YEAR = Period("yyyyMMdd"), Period("yyyy-MM"), Period("yyyy")
HOUR = Period("yyyyMMddHH")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def fired(schedule, period, after, until):
    found = due_firings("t", schedule, period, utc(after), utc(until))
    return [(firing.partition, firing.times, firing.state) for firing in found]


@pytest.mark.parametrize(
    ("rule", "period", "expected"),
    [
        (None, DAY, ("20231231", "20231231")),
        ("today", DAY, ("20240101", "20240101")),
        ("yesterday", YEAR, ("2023", "2023")),
        ("Current_Year", YEAR, ("2024", "2024")),
        ("last year", MONTH, ("2023-01", "2023-12")),
        ("last month", DAY, ("20231201", "20231231")),
        ("current month", DAY, ("20240101", "20240101")),
        ("last 3 days", DAY, ("20231229", "20231231")),
        (None, None, (None, None)),
    ],
)
def test_a_rule_reads_the_day_in_the_schedules_own_zone(rule, period, expected):
    assert (
        partition_range(Schedule("0 2 * * *", "Asia/Shanghai", rule), period, utc("2023-12-31 18:00"))
        == expected
    )


@pytest.mark.parametrize(
    ("zone", "cron", "start", "days"),
    [
        ("Europe/Berlin", "30 2 * * *", "2024-03-29 12:00", ["20240330", "20240331", "20240401"]),
        ("Europe/Berlin", "30 2 * * *", "2024-10-25 12:00", ["20241026", "20241027", "20241028"]),
        ("America/Santiago", "30 0 * * *", "2024-09-06 12:00", ["20240907", "20240908", "20240909"]),
        ("America/Santiago", "30 23 * * *", "2024-04-05 12:00", ["20240405", "20240406", "20240407"]),
        ("America/Nuuk", "30 23 * * *", "2024-03-29 12:00", ["20240329", "20240330", "20240331"]),
    ],
)
def test_each_day_fires_once_when_its_time_is_skipped_or_repeated(zone, cron, start, days):
    schedule, step = Schedule(cron, zone, "today"), timedelta(minutes=20)
    polls = [utc(start) + step * number for number in range(3 * 72)]
    found = [firing for poll in polls for firing in due_firings("t", schedule, DAY, poll, poll + step)]
    assert [(firing.partition, firing.times) for firing in found] == [(day, 1) for day in days]


def test_missed_firings_merge_where_their_partitions_touch():
    weekdays = Schedule("0 2 * * 1-5")
    assert fired(weekdays, DAY, "2024-01-03", "2024-01-10") == [
        ("20240102 to 20240104", 3, "waiting"),
        ("20240107 to 20240108", 2, "waiting"),
    ]
    assert fired(weekdays, MONTH, "2024-01-03", "2024-02-10") == [("2024-01 to 2024-02", 28, "waiting")]
    assert fired(weekdays, None, "2024-01-03", "2024-01-10") == [("", 5, "waiting")]
    evenings = Schedule("0 20 * * *", partition="current year")
    assert fired(evenings, YEAR, "2023-12-31", "2024-01-03") == [("2023 to 2024", 3, "waiting")]


def test_what_is_too_old_to_catch_up_is_recorded_as_missed():
    missed, rest = due_firings("t", Schedule("@daily"), DAY, utc("2020-01-01"), utc("2024-04-01"))
    assert missed.state == "missed" and "Backfill from 20200101" in missed.message
    assert (rest.partition, rest.times) == ("20240102 to 20240331", 90)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"0 2 * * *"', '"0 25 * * *"', "bad hour"),
        ('"0 2 * * *"', '"0 0 2 * * ?"', "minute, hour, day, month and weekday"),
        ('"0 2 * * *"', '"0 0 */30 2 MON#5"', "never fire"),
        ('"Asia/Shanghai"', '"Beijing"', "not a `timezone`"),
        ('"Asia/Shanghai"', '"../etc"', "not a `timezone`"),
        ('"yesterday"', '"tomorrow"', "must be one of yesterday"),
        ('partition = "yesterday"', 'webhook = "https://h.example/s3cret"', "does not belong"),
        ('partition = "yesterday"', 'webhook_secret = "https://h.example/s3cret"', "does not belong"),
    ],
)
def test_a_wrong_schedule_is_refused_at_its_line(ws, old, new, cause):
    name = "tasks/employee_zipper/task.toml"
    ws.edit(name, old, new)
    [line] = [n for n, text in enumerate((ws.root / name).read_text().splitlines(), 1) if new in text]
    with pytest.raises(InputError, match=f"line {line}: .*{cause}") as caught:
        scheduled_task(ws.project(), "employee_zipper")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("cron", "rule", "period", "expected"),
    [
        ("5 * * * *", None, HOUR, ("2023123123", "2023123123")),
        ("5 0 * * *", None, HOUR, ("2023123100", "2023123123")),
        ("5 * * * *", "today", HOUR, ("2024010100", "2024010100")),
        ("5 * * * *", "current hour", HOUR, ("2024010100", "2024010100")),
        ("5 */6 * * *", "last 6 hours", HOUR, ("2023123118", "2023123123")),
        ("5 * * * *", "previous hour", DAY, ("20231231", "20231231")),
    ],
)
def test_a_rule_may_name_hours(cron, rule, period, expected):
    assert partition_range(Schedule(cron, "Asia/Shanghai", rule), period, utc("2023-12-31 16:05")) == expected


@pytest.mark.parametrize(
    ("start", "hours"),
    [("2024-03-30 23:30", ["00", "01 to 02", "03", "04"]), ("2024-10-26 23:30", ["01", "01", "02", "03"])],
)
def test_no_hour_is_left_out_or_run_unfinished_when_clocks_change(start, hours):
    schedule, step = Schedule("5 * * * *", "Europe/Berlin"), timedelta(hours=1)
    polls = [utc(start) + step * number for number in range(4)]
    found = [firing for poll in polls for firing in due_firings("t", schedule, HOUR, poll, poll + step)]
    assert [firing.partition.replace(firing.first[:8], "") for firing in found] == hours
    [merged] = due_firings("t", schedule, HOUR, polls[0], polls[-1] + step)
    assert (merged.first, merged.last) == (found[0].first, found[-1].last)
