import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import sqlkit
from sqlkit import cli
from tests.support import DWS, QUOTES, ZIPPER, ZIPPER_CASES, Bench
from tests.textbook.jobs import OldJobs, accept_proposals


@pytest.fixture
def call(ws, capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(ws.root), *map(str, arguments)])
        return exit.value.code, *capsys.readouterr()

    return call


def test_load_preview_confirm_query_and_undo(ws, call):
    assert call("load", "biz_emp", ws.write("changes.csv", ZIPPER_CASES[0]["changes"]))[0] == 0
    status, _, said = call("run", "employee_zipper", "--from", "20190725", "--to", "20190727", "--dry-run")
    assert (status, ws.rows(ZIPPER).total()) == (0, 0)
    assert "5 added" in said and "sqlkit confirm 2" in said
    _, printed, _ = call("confirm", 2, "--format", "json")
    assert [row["status"] for row in json.loads(printed)] == ["changed"] * 3
    _, printed, _ = call("query", "zipper_history", "-p", "emp_id=3", "--format", "csv")
    assert printed.splitlines()[1:] == ["3,王五,o1,80.0,P3,20190726,99991231"]
    assert call("undo")[0] == 0
    runs = json.loads(call("runs", "--format", "json")[1])
    assert [(run["id"], run["status"]) for run in runs] == [(3, "done"), (2, "undone"), (1, "done")]
    assert "20190727" in call("show", 2)[1]


def test_json_keeps_every_type(call):
    sql = """select null as n, cast(1.1 as decimal(5, 2)) as d, 9007199254740993 as big,
        cast('2019-07-25' as date) as dy, cast('2019-07-25 10:00:00' as timestamp) as t,
        array(1, 2) as a, map('k', 1) as m, named_struct('x', '张') as s"""
    [row] = json.loads(call("sql", sql, "--format", "json")[1])
    times = ["2019-07-25", "2019-07-25 10:00:00"]
    assert list(row.values()) == [None, "1.10", 9007199254740993, *times, [1, 2], {"k": 1}, {"x": "张"}]


def test_no_rows_are_an_empty_array(call):
    assert json.loads(call("runs", "--format", "json")[1]) == []
    assert json.loads(call("sql", "select * from biz_emp", "--format", "json")[1]) == []


def test_a_table_shows_control_characters_instead_of_sending_them(call):
    assert call("sql", "select ${v} as v", "-p", "v=\x1b[2J")[1].splitlines()[-1] == "\\x1b[2J"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["run", "sale_daycount"], 2, "which day"),
        (["run", "sale_daycount", "--from", "20210801"], 2, "--to"),
        (["run", "sale_daycount", "20210801", "--from", "20210801", "--to", "20210801"], 2, "either"),
        (["sql"], 2, "TEXT"),
        (["query", "zipper_history", "-p", "emp_id"], 2, "NAME=VALUE"),
        (["run", "sale_daycont", "20210801"], 1, "Did you mean sale_daycount?"),
        (["run", "stock_reload", "199x"], 1, "'199x' is not a year"),
        (["query", "zipper_history"], 1, "emp_id"),
        (["load", "biz_emp", "absent.csv"], 1, "absent.csv"),
        (["undo"], 1, "nothing to undo"),
        (["cancel", "7"], 1, "no run 7"),
        (["-c", "prod", "tasks"], 1, "no connection 'prod'"),
    ],
)
def test_wrong_usage_is_2_and_a_refusal_1(call, arguments, status, words):
    found, printed, said = call(*arguments)
    assert (found, printed) == (status, "")
    assert words in said


def test_init_leaves_an_existing_workspace_alone(ws, call):
    ws.write("queries/mine.sql", "select 1")
    assert call("init", ws.root)[0] == 1
    assert ws.query("mine").num_rows == 1


@pytest.mark.large
def test_the_demo_has_its_tasks_run(tmp_path):
    demo = Bench(sqlkit.init(tmp_path / "demo").root)
    assert [demo.one(f"select count(*) from {table}") for table in (ZIPPER, QUOTES, DWS)] == [
        5574,
        108538,
        32925,
    ]


@pytest.mark.large
def test_a_terminal_gets_a_progress_bar(ws):
    ours, theirs = pty.openpty()
    line = [
        sys.executable,
        "-m",
        "sqlkit",
        "-w",
        ws.root,
        "run",
        "stock_reload",
        "--from",
        "1990",
        "--to",
        "2016",
    ]
    with subprocess.Popen(
        line, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ):
        os.close(theirs)
        drawn = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                drawn += chunk
    assert "━" in drawn.decode()


def test_every_command_and_option_is_documented():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    for name, command in cli.sqlkit.commands.items():
        assert f"`{name}" in manual
        assert all(
            any(flag in manual for flag in p.opts) for p in command.params if p.param_type_name == "option"
        )


@pytest.mark.large
def test_the_move_by_commands(prod, call):
    def on_prod(*arguments):
        return call("-c", "prod", *arguments)

    def rows(*arguments):
        return json.loads(on_prod(*arguments, "--format", "json")[1])

    old_jobs, task = OldJobs(prod), "employee_zipper"
    old_jobs.build_zipper()
    status, printed, _ = on_prod("doctor")
    assert status == 1 and 'name = "dw.emp_zipper"' in printed
    accept_proposals(prod)
    assert [row["emp_id"] for row in rows("repair", task, "--list")] == ["1", "2", "3", "6"]
    assert [(row["production"], row["shadow"]) for row in rows("shadow", task, "20190727")] == [("22", "16")]
    assert on_prod("adopt", task)[0] == 2
    assert on_prod("adopt", task, "--through", "2019/7/27")[0] == 0
    assert "no key '9'" in on_prod("repair", task, "--key", 9)[2]
    [repair] = rows("repair", task, "--key", 1, "--key", 2)
    assert [row["emp_id"] for row in rows("repair", task, "--list")] == ["3", "6"]
    for command, pinned in (("pin", True), ("unpin", False)):
        assert on_prod(command, repair["run"])[0] == 0
        assert rows("runs")[0]["pinned"] is pinned
    assert "INSERT INTO" in on_prod("show", repair["run"], "--restore")[1]


def test_a_blank_workspace_has_nothing_built_in_and_takes_a_task(call, tmp_path):
    assert call("init", tmp_path / "mine", "--blank")[0] == 0
    blank = Bench(tmp_path / "mine")
    assert (blank.tasks(), blank.project().tables, blank.validate()) == ([], {}, [])
    assert blank.sql("show tables").num_rows == 0
    blank.new("totals")
    assert blank.run("totals", "2021-03-01").outcomes == {"no data": 1}


@pytest.mark.large
def test_debug_shows_each_statement_and_the_traceback(ws):
    def stderr(*options):
        command = [sys.executable, "-m", "sqlkit", "-w", ws.root, *options]
        script = "select count(emp_id) from biz_emp; select nope from biz_emp"
        return subprocess.run([*command, "sql", script], capture_output=True, encoding="utf-8").stderr

    plain, debug = stderr(), stderr("--debug")
    assert plain.startswith("Error: ") and debug.endswith(plain)
    assert "Traceback" not in plain and "Traceback" in debug
    assert re.search(r"(?i)sqlkit.engines: local, [\d.]+ s: SELECT .*count", debug)
