"""At DEBUG, a run that fails logs its traceback with its causes, but never a sensitive value."""

import logging

import duckdb
import pytest

from sqlkit.errors import RefusedError
from sqlkit.project.redaction import MASK
from sqlkit.runs.execution import Execution
from sqlkit.runs.publish import Publisher
from tests.masking.people import BY_DAY, DAY, SECRET, add_task, leaks, people
from tests.support import refusal


@pytest.fixture
def ws(tmp_path):
    return people(tmp_path / "people")


@pytest.fixture
def failure_log(caplog):
    """Call something that fails a run, and return what that logged, tracebacks included."""

    def call(action, *arguments, level=logging.DEBUG):
        with caplog.at_level(level, "sqlkit"):
            refusal(action, *arguments)
        return caplog.text

    return call


def fail_while_handling(value):
    def run_step(*_, **__):
        try:
            int(value)
        except ValueError:
            raise RefusedError("Injected.")  # noqa: B904

    return run_step


def test_the_traceback_has_the_cause_of_a_failed_write(ws, failure_log, monkeypatch):
    def write(publisher, step):
        raise OSError("The disk broke")

    monkeypatch.setattr(Publisher, "write", write)
    assert failure_log(ws.load_text, "cities", "city,size\nnorth,3\nsouth,2\n", level=logging.INFO) == ""
    log = failure_log(ws.load_text, "cities", "city,size\nnorth,3\nsouth,2\n")
    assert "in publish_step" in log and "OSError: The disk broke" in log and "direct cause" in log


def test_an_engine_error_that_fails_one_partition_is_logged_without_its_value(ws, failure_log):
    with duckdb.connect(ws.root / ".sqlkit/warehouses/local/sqlkit_warehouse.duckdb") as outside:
        outside.execute('create view "default".days as select phone::date as day, dt from "default".people')
    ws.write("tables/more.sql", f"create table born (day date) {BY_DAY})")
    add_task(ws, "born", "select day, dt from days")
    log = failure_log(ws.run, "born", DAY)
    assert "Traceback" in log and "direct cause" in log and "tasks/born/select.sql" in log
    assert MASK in log and not leaks(log)


def test_a_bad_value_in_a_file_is_logged_without_the_value(ws, failure_log):
    path = ws.write("in/a.csv", f"id,city,phone,salary,dt\n1,a,b,{SECRET},{DAY}\n")
    log = failure_log(ws.load, "people", path)
    assert "Traceback" in log and "column salary" in log and not leaks(log)


@pytest.mark.parametrize(
    "run_step", [lambda *_, **__: int(SECRET), fail_while_handling(SECRET)], ids=["bug", "context"]
)
def test_another_exception_is_logged_with_its_type_but_not_its_text(ws, failure_log, monkeypatch, run_step):
    monkeypatch.setattr(Execution, "run_step", run_step)
    log = failure_log(ws.run, "contacts", DAY)
    assert f"ValueError: {MASK}" in log and "int(" in log and not leaks(log)
