import json
import logging
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import pytest

from sqlkit import cli
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.locks import file_lock
from sqlkit.scheduler import Scheduler, SchedulerService, firings, set_paused, upcoming
from sqlkit.scheduler.alerts import sending
from tests.support import Bench

TASK = "tasks/clean/task.toml"
DYING = """
import os, pathlib, sys, threading
from sqlkit.runs.execution import Execution
from sqlkit.scheduler import Scheduler

Execution.run_step = lambda *_, **__: threading.Event().wait()
Scheduler(pathlib.Path(sys.argv[1]), "local").advance()
os._exit(9)
"""


TABLES = """
create table raw (n int) partitioned by (dt string);
create table clean (n int) partitioned by (dt string)
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
create table total (n bigint);
"""


class Clock:
    def __init__(self):
        self.set("2024-03-01 12:00")

    def set(self, text):
        self.time = datetime.fromisoformat(text).replace(tzinfo=UTC)

    def __call__(self):
        return self.time


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """`clean` copies yesterday's row at 02:00, and `a_total` sums it at 03:00."""
    root = tmp_path_factory.mktemp("schedules")
    (root / "sqlkit.toml").touch()
    ws = Bench(root)
    ws.write("tables/small.sql", TABLES)
    ws.write("tasks/clean/select.sql", "select n, dt from raw where dt in (${partitions})")
    ws.write("tasks/a_total/select.sql", "select sum(n) as n from clean")
    for task, table, hour in (("clean", "clean", 2), ("a_total", "total", 3)):
        settings = f'kind = "partition"\ntarget = "{table}"\n[schedule]\ncron = "0 {hour} * * *"\n'
        ws.write(f"tasks/{task}/task.toml", settings)
    ws.setup()
    ws.load_text("raw", "n,dt\n" + "".join(f"{day},2024-03-0{day}\n" for day in range(1, 7)))
    return root


@pytest.fixture
def ws(filled, tmp_path):
    return Bench(shutil.copytree(filled, tmp_path / "small"))


@pytest.fixture
def scheduler(ws, clock):
    """`clean` is active since the clock's time."""
    set_paused(ws.project(), ["clean"], False, clock())
    return Scheduler(ws.root, "local", clock)


def summaries(found):
    return [(firing.task, firing.partition, firing.state) for firing in found]


def days(ws):
    return sorted(n for n, _ in ws.rows("clean").elements())


def test_a_new_workspace_has_the_built_in_schedules_paused(empty_folder, tmp_path, clock):
    ws = Bench(shutil.copytree(empty_folder, tmp_path / "new"))
    found = {each.task: each for each in upcoming(ws.project(), clock())}
    assert all(each.paused for each in found.values())
    assert [
        (f"{found[n].next:%d %H:%M}", found[n].partition) for n in ("employee_zipper", "sale_daycount")
    ] == [
        ("02 02:00", "20240301"),
        ("02 03:00", "2024-03-01"),
    ]
    assert (found["stock_reload"].next.hour, found["stock_reload"].partition) == (20, "2024")
    clock.set("2024-03-09 12:00")
    assert Scheduler(ws.root, "local", clock).fire_due() == []


def test_it_fires_when_due_and_catches_up_in_one_run(ws, clock, scheduler):
    clock.set("2024-03-02 01:59")
    assert scheduler.fire_due() == []
    clock.set("2024-03-02 02:00")
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-01", "done")]
    for again in ("2024-03-02 02:00", "2024-03-01 13:00", "2024-03-02 02:01"):
        clock.set(again)
        assert scheduler.fire_due() == []
    clock.set("2024-03-05 09:00")
    [firing] = scheduler.fire_due()
    assert (firing.times, ws.ledger.get(firing.run).scope) == (3, "2024-03-02 to 2024-03-04")
    assert days(ws) == [1, 2, 3, 4]


def test_several_schedulers_fire_once(ws, clock, scheduler):
    clock.set("2024-03-02 02:00")
    others = [Scheduler(ws.root, "local", clock) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Scheduler.fire_due, [scheduler, *others]))
    assert summaries(firings(ws.project())) == [("clean", "2024-03-01", "done")]
    assert [run.action for run in ws.runs()] == ["run", "load"]


def test_unpausing_does_not_replay_the_pause(ws, clock, scheduler):
    clock.set("2024-03-02 02:00")
    scheduler.enqueue_due()
    set_paused(ws.project(), ["Clean"], True)
    clock.set("2024-03-04 12:00")
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-01", "cancelled")]
    set_paused(ws.project(), ["clean"], False, clock())
    clock.set("2024-03-05 12:00")
    set_paused(ws.project(), ["clean"], False, clock())
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-04", "done")]


def test_schedules_belong_to_a_connection(ws, clock, scheduler):
    ws.write("sqlkit.toml", "[connections.prod]\nwritable = false")
    ws.configure("clean", '[on.prod.schedule]\ncron = "0 5 * * *"')
    prod = Bench(ws.root, "prod").project()
    assert [(each.cron, each.paused) for each in upcoming(prod) if each.task == "clean"] == [
        ("0 5 * * *", True)
    ]
    clock.set("2024-03-03 12:00")
    assert Scheduler(ws.root, "prod", clock).fire_due() == []
    with pytest.raises(RefusedError, match="read-only"):
        set_paused(prod, ["clean"], False)


def test_a_task_waits_for_the_firing_of_its_source(ws, clock, scheduler):
    ws.edit("tasks/a_total/task.toml", "0 3", "0 1")
    set_paused(ws.project(), ["a_total"], False, clock())
    clock.set("2024-03-04 12:00")
    total, clean = scheduler.fire_due()
    assert (total.times, total.partition, total.run) == (3, "", clean.run + 1)
    assert ws.one("select n from total") == 6
    ws.edit("tasks/a_total/task.toml", "cron", 'partition = "today"\ncron')
    set_paused(ws.project(), ["a_total"], True)
    with pytest.raises(InputError, match="line 4: this task has no partitions"):
        set_paused(ws.project(), ["a_total"], False)


@pytest.mark.large
def test_downstream_rebuilds_what_depends_on_the_firing(ws, clock, scheduler):
    ws.edit(TASK, "cron", "downstream = true\ncron")
    clock.set("2024-03-03 12:00")
    [firing] = scheduler.fire_due()
    assert (firing.state, ws.one("select n from total")) == ("done", 3)
    ws.undo(firing.run)
    assert not ws.rows("clean") and not ws.rows("total")
    # As after a crash between the two: the task's own partition is built, and the rest is not.
    ws.run("clean", "2024-03-03")
    clock.set("2024-03-04 12:00")
    assert (scheduler.fire_due()[0].state, ws.one("select n from total")) == ("done", 3)


def test_a_firing_survives_a_crash_before_its_run_and_a_stop_during_it(ws, clock, scheduler):
    clock.set("2024-03-02 02:00")
    scheduler.enqueue_due()
    second = Scheduler(ws.root, "local", clock)
    with file_lock(ws.root / ".sqlkit", "table.local.default.clean"):
        second.advance()
        ws.write("sqlkit.toml", "half saved")
        second.stop()
    ws.write("sqlkit.toml", "")
    assert (ws.runs()[0].state, days(ws)) == ("cancelled", [])
    assert summaries(Scheduler(ws.root, "local", clock).fire_due()) == [("clean", "2024-03-01", "done")]


def test_a_run_that_someone_cancels_is_not_started_again(ws, clock, scheduler):
    clock.set("2024-03-02 02:00")
    scheduler.enqueue_due()
    with file_lock(ws.root / ".sqlkit", "table.local.default.clean"):
        scheduler.advance()
        ws.runner().cancel(run := ws.runs()[0].id)
        ws.runner().wait(run)
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-01", "cancelled")]


@pytest.mark.large
@pytest.mark.parametrize(("deaths", "state", "rows"), [(1, "done", [1]), (3, "failed", [])])
def test_a_firing_outlives_its_process(ws, clock, scheduler, deaths, state, rows):
    clock.set("2024-03-02 02:00")
    scheduler.enqueue_due()
    for _ in range(deaths):
        assert subprocess.run([sys.executable, "-c", DYING, ws.root]).returncode == 9
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-01", state)]
    assert days(ws) == rows


def test_the_service_outlives_a_broken_file(ws, clock, scheduler, monkeypatch):
    monkeypatch.setattr("sqlkit.scheduler.service.POLL_SECONDS", 0.02)
    events = Queue()
    monkeypatch.setattr(logging.getLogger("sqlkit"), "error", lambda *_, **__: events.put("error"))
    ws.write("sqlkit.toml", "half saved")
    clock.set("2024-03-02 02:00")
    service = SchedulerService(ws.root, clock=clock, on_change=lambda _, firing: events.put(firing.state))
    service.start()
    try:
        assert events.get(timeout=60) == "error"
        ws.write("sqlkit.toml", "")
        assert [events.get(timeout=60) for _ in range(2)] == ["running", "done"]
    finally:
        service.stop()
    assert days(ws) == [1]


def test_a_task_file_that_cannot_be_read_catches_up_once_it_is_fixed(ws, clock, scheduler):
    ws.edit(TASK, "[schedule]", "[schedule")
    clock.set("2024-03-03 12:00")
    assert scheduler.fire_due() == []
    ws.edit(TASK, "[schedule", "[schedule]")
    assert summaries(scheduler.fire_due()) == [("clean", "2024-03-01 to 2024-03-02", "done")]


@pytest.fixture
def hook(ws, scheduler, monkeypatch):
    """A server that records each call, and answers with `status`, or with None not at all."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            if server.status is None:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
                while not over.wait(0.02):
                    self.wfile.write(b"x")
                return
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    over = threading.Event()
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        monkeypatch.setenv("ALERTS", f"http://127.0.0.1:{server.server_port}/s3cret?key=s3cret")
        ws.edit(TASK, "cron", 'webhook_secret = "ALERTS"\ncron')
        yield server
        over.set()
        server.shutdown()


def test_only_a_failure_calls_the_webhook(ws, clock, scheduler, hook, caplog):
    caplog.set_level(logging.DEBUG)
    ws.write("tasks/clean/checks/two.sql", "-- block: <!all> two.\nselect dt from new_rows where n = 2")
    for day in ("02", "03"):
        clock.set(f"2024-03-{day} 02:00")
        [firing] = scheduler.fire_due()
    [(path, body)] = hook.calls
    assert (path, firing.webhook) == ("/s3cret?key=s3cret", "called")
    assert (body["partition"], body["status"], body["run"]) == ("2024-03-02", "failed", firing.run)
    assert "<!all> two" in body["message"] and "<" not in body["text"]
    assert "s3cret" not in caplog.text
    # Reading a warehouse or a lock would drop this process's lock on it.
    assert not any(b"s3cret" in path.read_bytes() for path in (ws.root / ".sqlkit").glob("*.sqlite*"))


@pytest.mark.parametrize(
    ("status", "url", "outcome"),
    [
        (307, None, "refused with status 307"),
        (None, None, "no answer within 0.5 s"),
        (200, "s3cret", "not called: the secret must be an http or https URL"),
        (200, "", "not called: webhook_secret names no environment variable"),
    ],
)
def test_a_failed_firing_records_why_its_webhook_failed(
    ws, clock, scheduler, hook, monkeypatch, status, url, outcome
):
    hook.status = status
    if status is None:
        monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.5)
    if url is not None:
        monkeypatch.setenv("ALERTS", url)
    ws.write("tasks/clean/select.sql", "select from from")
    clock.set("2024-03-02 02:00")
    [firing] = scheduler.fire_due()
    assert firing.state == "failed" and "select.sql, line 1" in firing.message
    assert firing.webhook.startswith(outcome) and "s3cret" not in firing.webhook
    assert len(hook.calls) <= (url is None)


def test_a_table_that_is_not_ready_at_its_deadline_is_reported_once(ws, clock, scheduler, hook):
    def late_at(time):
        clock.set(f"2024-03-{time}")
        hook.calls.clear()
        for _ in range(2):
            Scheduler(ws.root, "local", clock).fire_due()
        return [(body["partition"], body["message"]) for _, body in hook.calls if body["status"] == "late"]

    ws.edit(TASK, "cron", "late_after_minutes = 90\ncron")
    # The source has rows up to the 6th. The run for the 7th succeeds all the same.
    assert late_at("07 02:00") == late_at("07 03:30") == late_at("08 03:29") == []
    assert late_at("08 03:30") == [("2024-03-07", "clean 2024-03-07 has no rows.")]
    [firing] = ws.firings(1)
    assert (firing.state, firing.late) == ("done", "clean 2024-03-07 has no rows. Alert: called.")

    clock.set("2024-03-09 03:30")
    scheduler.enqueue_due()
    with file_lock(ws.root / ".sqlkit", "table.local.default.clean"):
        scheduler.advance()
    [firing] = scheduler.fire_due()
    assert (firing.state, firing.late) == ("done", f"Run {firing.run} has not ended. Alert: called.")

    assert late_at("10 02:00") == []
    ws.pause("clean")
    set_paused(ws.project(), ["clean"], False, clock())
    assert late_at("10 12:00") == []


@pytest.mark.large
def test_all_tasks_are_late_until_a_failure_is_repaired(ws, clock):
    scheduler = schedule_all(ws, clock)
    ws.edit("sqlkit.toml", "cron", "late_after_minutes = 60\ncron")
    check = "-- block: Never.\nselect dt from new_rows"
    for day, repaired in ((2, True), (3, False)):
        path = ws.write("tasks/clean/checks/never.sql", check)
        clock.set(f"2024-03-0{day} 01:00")
        assert scheduler.fire_due()[0].state == "failed"
        path.unlink()
        if repaired:
            ws.run("clean", "2024-03-01", downstream=True)
        clock.set(f"2024-03-0{day} 02:00")
        scheduler.fire_due()
    assert [firing.late for firing in ws.firings()] == ["clean 2024-03-02 failed.", ""]


@pytest.mark.parametrize("problem", ["blocked", "broken"])
def test_no_total_is_published_from_a_day_whose_firing_failed(ws, clock, scheduler, problem):
    set_paused(ws.project(), ["a_total"], False, clock())
    name, text = ("checks/clean.toml", "[block]\nrange.n = { min = 2 }")
    if problem == "broken":
        name, text = "tasks/clean/checks/a.sql", "select from from"
    path = ws.write(name, text)
    clock.set("2024-03-02 03:00")
    upstream, total = scheduler.fire_due()
    assert (upstream.state, total.state, total.run) == ("failed", "failed", None)
    assert "incomplete in clean" in total.message
    path.unlink()
    clock.set("2024-03-03 03:00")
    assert [each.state for each in scheduler.fire_due()] == ["done", "failed"]
    ws.run("clean", "2024-03-01")
    clock.set("2024-03-04 03:00")
    assert [each.state for each in scheduler.fire_due()] == ["done", "done"]
    assert ws.one("select n from total") == 6


def test_a_firing_runs_its_days_that_do_not_read_a_failed_one(ws, clock, scheduler):
    ws.write("tables/later.sql", TABLES.split(";")[1].replace("clean", "later"))
    shutil.copytree(ws.root / "tasks/clean", ws.root / "tasks/later")
    ws.edit("tasks/later/task.toml", '"clean"', '"later"')
    ws.edit("tasks/later/select.sql", "raw", "clean")
    ws.write("checks/clean.toml", "[block]\naccepted.n = [1, 3]")
    set_paused(ws.project(), ["later"], False, clock())
    clock.set("2024-03-04 03:00")
    _, later = scheduler.fire_due()
    assert (later.state, later.message[:22]) == ("failed", "Not run for 2024-03-02")
    [part] = ws.ledger.parts(later.run)
    assert list(ws.outcomes(part)) == ["2024-03-01", "2024-03-03"]


def test_a_schedule_follows_its_renamed_task(ws, clock, scheduler):
    clock.set("2024-03-02 02:00")
    scheduler.fire_due()
    (ws.root / "tasks/clean").rename(ws.root / "tasks/tidy")
    [listed] = [each for each in ws.schedules() if each["task"] == "tidy"]
    assert (listed["paused"], listed["last_status"]) == (False, "done")
    ws.configure("tidy", 'label = "Edited too"')
    clock.set("2024-03-03 02:00")
    assert [(each.task, each.partition, each.state) for each in scheduler.fire_due()] == [
        ("tidy", "2024-03-02", "done")
    ]
    assert {each.task for each in firings(ws.project())} == {"tidy"}


def test_deleting_a_task_does_not_unpause_its_copy(ws, clock, scheduler):
    shutil.copytree(ws.root / "tasks/clean", ws.root / "tasks/copy")
    clock.set("2024-03-01 12:01")
    scheduler.fire_due()
    shutil.rmtree(ws.root / "tasks/clean")
    clock.set("2024-03-02 02:00")
    assert scheduler.fire_due() == []


def test_a_newer_record_is_refused(ws, scheduler):
    with closing(sqlite3.connect(ws.root / ".sqlkit/schedules.sqlite")) as database:
        database.execute("pragma user_version = 99")
    with pytest.raises(RefusedError, match="newer sqlkit"):
        scheduler.fire_due()


def test_the_commands(ws, clock, scheduler, capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(ws.root), *arguments])
        printed, errors = capsys.readouterr()
        return exit.value.code, json.loads(printed) if "json" in arguments else errors

    def active():
        return {row["task"] for row in call("schedules", "--format", "json")[1] if not row["paused"]}

    # By the real clock, most of what is due is too old.
    status, fired = call("scheduler", "--once", "--format", "json")
    assert (status, [(row["status"], row["times"]) for row in fired]) == (1, [("missed", 1), ("done", 90)])
    assert call("schedules", "--firings", "--format", "json") == (0, fired[::-1])
    assert call("unpause", "a_total")[0] == 0 and active() == {"clean", "a_total"}
    assert call("pause", "--all")[0] == 0 and active() == set()
    assert call("scheduler", "--once", "--format", "json") == (0, [])
    assert call("unpause", "clean", "claen") == (1, "Error: There is no task 'claen'. Did you mean clean?\n")
    assert call("unpause")[0] == 2 and active() == set()


def schedule_all(ws, clock, *others):
    ws.write("sqlkit.toml", '[schedule]\ncron = "0 1 * * *"\n')
    set_paused(ws.project(), ["All tasks", *others], False, clock())
    return Scheduler(ws.root, "local", clock)


def test_the_schedule_of_all_tasks_is_listed_caught_up_and_paused(ws, clock):
    with pytest.raises(InputError, match="for all tasks"):
        ws.pause("all tasks")
    scheduler = schedule_all(ws, clock)
    assert [(each.task, each.paused, each.partition) for each in upcoming(ws.project(), clock())][:2] == [
        ("all tasks", False, "2024-03-01"),
        ("clean", True, "2024-03-01"),
    ]
    clock.set("2024-03-03 12:00")
    assert summaries(scheduler.fire_due()) == [("all tasks", "2024-03-01 to 2024-03-02", "done")]
    assert (days(ws), ws.one("select n from total")) == ([1, 2], 3)
    assert ws.pause() == ["all tasks", "a_total", "clean"]
    clock.set("2024-03-04 12:00")
    assert scheduler.fire_due() == []


def test_a_connection_has_its_own_schedule_and_an_error_in_it_stops_nothing_else(ws):
    ws.write("sqlkit.toml", '[connections.prod.schedule]\ncron = "soon"\n[schedule]\ncron = "@daily"\n')
    assert [(issue["file"], issue["line"]) for issue in ws.validate()] == [("sqlkit.toml", 2)]
    assert (ws.schedules()[0]["cron"], ws.schedules()[0]["downstream"]) == ("@daily", True)
    assert "`cron` takes" in Bench(ws.root, "prod").schedules()[0]["error"]


@pytest.mark.large
def test_later_firings_hold_back_what_reads_the_gap_of_a_failed_firing_of_all(ws, clock):
    scheduler = schedule_all(ws, clock, "a_total")
    ws.write("tasks/clean/checks/one.sql", "-- block: One.\nselect dt from new_rows where n = 1")
    clock.set("2024-03-02 12:00")
    everything, total = scheduler.fire_due()
    assert (everything.state, total.state, "incomplete in clean" in total.message) == (
        "failed",
        "failed",
        True,
    )
    ws.pause("a_total")
    clock.set("2024-03-03 12:00")
    [firing] = scheduler.fire_due()
    assert "Held back a_total, since a failed firing has left clean in 2024-03-01" in firing.message
    assert (firing.state, days(ws), ws.rows("total").total()) == ("failed", [2], 0)
    ws.edit("tasks/clean/checks/one.sql", "n = 1", "n = 0")
    ws.run("clean", only="failed")
    ws.resume(firing.run)
    assert ws.one("select n from total") == 3
    ws.write("tasks/clean/select.sql", "select from from")
    clock.set("2024-03-04 12:00")
    [firing] = scheduler.fire_due()
    assert (firing.state, firing.partition, "tasks/clean" in firing.message) == ("failed", "2024-03-03", True)
