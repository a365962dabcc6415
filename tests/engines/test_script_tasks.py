"""Tasks of kind `script` on each engine."""

import multiprocessing
import os
import shutil
import signal

import pytest

from tests.engines.support import CLUSTERS
from tests.engines.test_writes import inject_at_write
from tests.servers.commands import function_jar
from tests.support import Bench, bag, refusal
from tests.tasks.script import lending
from tests.tasks.script.jobs import JOBS, add_jobs, add_script, day, deliver, states
from tests.tasks.script.test_statements import EVERYTHING


@pytest.fixture
def jobs(blank):
    ws = add_jobs(blank.keep_only())
    ws.edit("tables/jobs.sql", ";", " stored as orc;")
    deliver(ws.ready(), {1: {"a": 1, "b": 2}, 2: {"a": 0, "c": 3}})
    return ws


@pytest.mark.large
@pytest.mark.only("duckdb", "hive", "spark")
def test_lending_is_built_rerun_corrected_and_undone(blank, tmp_path):
    ws, project = blank.keep_only(), shutil.copytree(lending.LENDING / "project", tmp_path / "project")
    if ws.server.engine != "duckdb":
        for path in project.glob("ddl/*.sql"):
            text = path.read_text("utf-8").replace("hdfs://nn.example:8020", "")
            path.write_text(text.replace("'/warehouse/", f"'{ws.server.folder.as_uri()}/external/"), "utf-8")
    assert {row["status"] for row in ws.import_project(project) if row["kind"] != "other"} == {"imported"}
    for table in ("ods_member_inc", "ods_loan_inc"):
        ws.configure("dim_member_zip", f'[tables."lend.{table}"]\noverwrite_external = true')
    ws.wipe()
    lending.load(ws.ready(), "first")

    ws.run_all(start=lending.FIRST, end=lending.LAST)
    lending.assert_as_on_hive(ws, "first")
    assert not ws.run_all(lending.CORRECTED).write_order

    lending.load(ws, "corrected")
    run = ws.run_all(only="stale")
    lending.assert_as_on_hive(ws, "corrected")
    ws.undo(run.id)
    lending.assert_as_on_hive(ws, "first")


@pytest.mark.only(*CLUSTERS)
def test_every_kind_of_statement(jobs):
    add_script(jobs, "job", EVERYTHING, 'clock = "+1 day"', target="late")
    jobs.edit("tasks/job/task.toml", "[dates]", '[dates]\ncompact = { format = "yyyyMMdd" }')
    jobs.confirm(jobs.run("job", day(1), dry_run=True).id)
    assert jobs.rows("late") == bag([("b", 2, day(1)), ("m", 5, day(1)), (f"on {day(2)}", 2, day(1))])
    assert (jobs.rows("log"), jobs.rows("latest")) == (bag([("20240228", 7)]), bag([("b", 2)]))


@pytest.mark.only(*CLUSTERS)
def test_a_function_from_a_jar(jobs, tmp_path_factory):
    jar = function_jar(tmp_path_factory.mktemp("jar") / "classes")
    sql = f"""set mapreduce.job.queuename=default; add jar {jar}; create temporary function shout as 'Shout';
    insert overwrite table latest select shout(k), v from ev where dt = '${{dt}}'"""
    add_script(jobs, "latest", sql)
    if not jobs.server.speaks_hiveql:
        assert "shout.jar needs Hive or Spark" in refusal(jobs.run, "latest", day(1)).message
        return
    jobs.run("latest", start=day(1), end=day(2))
    assert jobs.rows("latest") == bag([("A!", 0), ("C!", 3)])


def _run_until_killed(root, connection, write):
    with inject_at_write(pytest.MonkeyPatch(), write, lambda engine: os.kill(os.getpid(), signal.SIGKILL)):
        Bench(root, connection).run("both", day(1))


@pytest.mark.only(*CLUSTERS)
def test_a_replay_that_is_killed_between_two_tables_recovers(jobs):
    add_script(jobs, "both", f"{JOBS['totals']};\n{JOBS['log']}", target="totals")
    jobs.run("both", start=day(1), end=day(2))
    before = jobs.rows("totals"), jobs.rows("log")
    deliver(jobs, {1: {"a": 5}})

    child = multiprocessing.get_context("spawn").Process(
        target=_run_until_killed, args=(jobs.root, jobs.connection, 2)
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert jobs.runs()[0].state == "failed"
    assert (jobs.rows("totals"), jobs.rows("log")) == before

    jobs.run("both", day(1))
    assert jobs.rows("totals") == bag([(5, day(1)), (8, day(2))])
    assert jobs.rows("log") == bag([(day(1), 1), (day(2), 2)])
    assert set(states(jobs, "both").values()) == {"done"}
