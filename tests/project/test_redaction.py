"""No error puts a sensitive value into a record. It still names the cause and the place."""

import json
import shutil
import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import pytest
from sqlglot import parse_one

from sqlkit.errors import EngineError, Error, InputError, RunError, located
from sqlkit.project.redaction import MASK, redact_message, redacting, redacting_all, without_literals
from sqlkit.readers import ReadOptions, read_file
from sqlkit.runs.execution import Execution
from sqlkit.scheduler import Scheduler, set_paused
from tests.masking.people import BY_DAY, DAY, DIGITS, PEOPLE, SECRET, VIEWERS, add_task, leaks, people
from tests.support import Bench, refusal

HEADER = "id,city,phone,salary,dt\n"


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return people(tmp_path_factory.mktemp("people"))


@pytest.fixture
def ws(filled, tmp_path, caplog):
    ws = Bench(shutil.copytree(filled.root, tmp_path / "people"))
    yield ws
    assert not leaks([record.getMessage() for record in caplog.get_records("call")])
    for path in ws.root.glob(".sqlkit/*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            # Fingerprints are digits too, so only the text is searched for.
            assert not [line for line in database.iterdump() if SECRET.lower() in line.lower()]


def test_an_engines_error_in_a_run_and_its_firing(ws):
    with duckdb.connect(ws.root / ".sqlkit/warehouses/local/sqlkit_warehouse.duckdb") as outside:
        outside.execute('create view "default".days as select phone::date as day, dt from "default".people')
    ws.write("tables/more.sql", f"create table born (day date) {BY_DAY})")
    add_task(ws, "born", "select day, dt from days")
    ws.configure("born", '[schedule]\ncron = "0 2 * * *"')
    set_paused(ws.project(), ["born"], False, datetime(2021, 1, 1, 12, tzinfo=UTC))
    [firing] = Scheduler(ws.root, "local", lambda: datetime(2021, 1, 2, 2, tzinfo=UTC)).fire_due()
    assert firing.state == "failed" and "tasks/born/select.sql" in firing.message and MASK in firing.message
    with pytest.raises(Error, match="invalid date") as caught:
        ws.status("born")
    assert not leaks([firing, caught.value])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("mobile", "does not fit"),
        ("cast(concat('0x', mobile, 'p') as double)", f"a hexadecimal fraction: {MASK}"),
    ],
)
def test_a_value_that_a_task_cannot_convert(ws, value, expected):
    ws.write("tables/more.sql", f"create table numbers (number bigint) {BY_DAY})")
    add_task(ws, "numbers", f"select {value} as number, dt from contacts")
    assert expected in refusal(ws.run, "numbers", DAY).message
    assert not leaks(ws.status("numbers"))


def test_an_error_in_a_scripts_write_and_its_values(ws):
    ws.sql(f"insert into people partition (dt = '{DAY}') select 4, 'west', '{SECRET}\\n', 1", write=True)
    ws.sql("create table notes (text string) tblproperties ('sqlkit.sensitive.columns' = 'text')", write=True)
    run = refusal(ws.sql, "insert into notes select phone from people", write=True)
    assert f"{MASK} in text has a line break" in run.message


def test_an_error_in_a_view_that_a_viewer_reads(ws):
    ws.sql("create view odd as select cast(concat('0x', phone, 'p') as double) as n from people", write=True)
    for workspace, expected in ((ws, True), (ws.for_user(VIEWERS[0]), False)):
        with pytest.raises(Error, match="hexadecimal") as caught:
            workspace.sql("select * from odd")
        assert leaks(caught.value) is expected


def test_a_bug_in_sqlkit(ws, monkeypatch):
    monkeypatch.setattr(Execution, "run_step", lambda *_, **__: int(SECRET))
    assert "ValueError: invalid literal for int()" in refusal(ws.run, "contacts", DAY).message


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", f"{HEADER}1,a,b,{SECRET},{DAY}\n", f"line 2, column salary: {MASK} is not"),
        ("a.csv", f"{HEADER}1,a,b,{DIGITS * 5},{DAY}\n", f"line 2, column salary: {MASK}"),
        ("a.csv", f"{PEOPLE}1,a,{SECRET},1,{DAY},more\n", "line 5"),
        ("a.csv", f"1,a,{SECRET}\n2,b,{SECRET}\n", "a.csv"),
        ("a.json", f'[{{"id": 1, "phone": {SECRET}}}]', "line 1, character 21: not valid JSON"),
        ("a.json", json.dumps([{"id": 1, "phone": [SECRET], "salary": [SECRET], "dt": DAY}]), "column"),
        ("a.json", json.dumps([{SECRET: 1}]), "but people has"),
        ("a.csv", f"{HEADER}one,a,{SECRET},1,{DAY}\n", "line 2, column id: 'one' is not"),
    ],
)
def test_a_loads_error(ws, name, text, expected):
    message = refusal(ws.load, "people", ws.write(f"in/{name}", text)).message
    assert expected in message and not leaks(message)


def printed(error):
    return "".join(traceback.format_exception(error))


def test_the_traceback_of_an_engines_error_shows_its_cause_without_the_value(ws):
    query = parse_one("select cast(phone as date) from people", "duckdb")
    with pytest.raises(EngineError) as unredacted:
        ws.engine().query(query)
    assert isinstance(unredacted.value.__cause__, duckdb.ConversionException)
    assert leaks(printed(unredacted.value))
    with pytest.raises(EngineError) as caught:
        ws.read(query)
    assert f"ConversionException: {MASK}" in printed(caught.value)
    assert not leaks(printed(caught.value))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"{HEADER}1,a,b,{SECRET},{DAY}\n"),
        ("a.csv", f"{PEOPLE}1,a,{SECRET},1,{DAY},more\n"),
        ("a.json", f'[{{"id": 1, "phone": {SECRET}}}]'),
        ("a.json", json.dumps([{"id": 1, "salary": SECRET, "dt": DAY}])),
    ],
)
def test_the_traceback_of_a_loads_error_shows_no_value(ws, name, text):
    path, project = ws.write(f"in/{name}", text), ws.project()
    with pytest.raises(RunError) as of_the_run:
        ws.load("people", path)
    # A run's error has no cause, so also take the reader's error as the run's thread sees it.
    with pytest.raises(InputError) as of_the_reader, redacting_all(project):
        read_file(path, project.table("people"), ReadOptions())
    assert not leaks([printed(of_the_run.value), printed(of_the_reader.value)])


@pytest.mark.parametrize("chained", [True, False], ids=["cause", "context"])
def test_a_librarys_error_is_masked_behind_several_of_ours(chained):
    with pytest.raises(InputError) as caught, redacting(lambda: ["phone"]), located("a.csv", 2):
        try:
            int(SECRET)
        except ValueError as error:
            if chained:
                raise InputError("not a number.") from error
            raise InputError("not a number.")  # noqa: B904
    assert f"ValueError: {MASK}" in printed(caught.value) and not leaks(printed(caught.value))


def test_a_table_with_nothing_sensitive_keeps_its_values(ws):
    assert "'a,b,c'" in refusal(ws.load_text, "cities", "city,size\nx,1\na,b,c\n").message


def test_a_landing_files_error(ws):
    ws.write(
        "tables/more.sql",
        "create external table calls (pin int) row format serde 'org.apache.hive.hcatalog.data.JsonSerDe' "
        "location 'landing/calls' tblproperties ('sqlkit.sensitive.columns' = 'pin')",
    )
    ws.write("landing/calls/a.json", json.dumps({"pin": SECRET}))
    with pytest.raises(Error, match=r"a\.json") as caught:
        ws.sql("select * from calls")
    assert not leaks([caught.value, *(path.read_text() for path in ws.root.glob(".sqlkit/cache/*.json"))])


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (f"'{SECRET}', 'x', 1", f"the row with phone {MASK}, column id: 'x'"),
        (f"'a', 1, '{SECRET}'", f"column salary: {MASK}"),
        (f"cast(x'ff' || '{SECRET}' as text), 1, 1", "UTF-8"),
    ],
)
def test_an_extracts_error(ws, row, expected):
    with closing(sqlite3.connect(ws.root / "hr.sqlite")) as source, source:
        source.execute("create table staff (phone, id, salary, n default 1)")
        source.execute(f"insert into staff (phone, id, salary) values ({row})")
    ws.edit("sqlkit.toml", "[sharing]", '[sources.hr]\nengine = "sqlite"\npath = "hr.sqlite"\n[sharing]')
    columns = "(phone string, id int, salary int, n int)"
    ws.write(
        "tables/more.sql",
        f"create table staff {columns} tblproperties ('sqlkit.sensitive.columns' = 'phone,salary')",
    )
    settings = (
        'kind = "extract"\nsource = "hr"\ntable = "staff"\ntarget = "staff"\nwatermark = "n"\nkey = ["phone"]'
    )
    ws.write("tasks/staff/task.toml", settings)
    assert expected in refusal(ws.run, "staff").message


def test_a_checks_rows_and_totals(ws):
    ws.write(
        "checks/people/rich.sql",
        "-- block: They earn {pay}.\nselect phone as line, salary as pay from new_rows",
    )
    run = refusal(ws.load_text, "people", f"{HEADER}1,a,{SECRET},{DIGITS},2021-01-02\n")
    assert f"They earn {MASK}." in run.message
    assert ws.findings(run)["rich"].sample == [{"line": MASK, "pay": MASK}]


def test_built_in_checks_that_give_a_column_another_name(ws):
    ws.write("tables/more.sql", f"create table towns (city string) {BY_DAY})")
    add_task(ws, "towns", "select 'one' as city, phone, dt from people", 'key = ["city"]\nlatest = "phone"')
    [row] = ws.findings(ws.run("towns", DAY))["key_conflicts"].sample
    assert (row["city"], row["winner"], row["loser"]) == ("one", MASK, MASK)
    ws.edit("tasks/towns/select.sql", "phone, dt from", "phone, phone as dt from")
    assert not leaks(ws.findings(refusal(ws.run, "towns", DAY))["stray_rows"].sample)


def test_damaged_keys_and_their_repair(ws):
    ws.write(
        "tables/more.sql",
        "create table lines (phone string, city string, start_date string, end_date string)",
    )
    settings = 'source = "people"\ntarget = "lines"\nkey = ["phone"]\ntracked = ["city"]\nsnapshots = true\n'
    ws.write("tasks/lines/task.toml", f'kind = "zipper"\n{settings}')
    ws.load_text("lines", "phone,city,start_date,end_date\n" + f"{SECRET}-1,north,20210101,99991231\n" * 2)
    for workspace in (ws, ws.for_user(VIEWERS[0])):
        [found] = workspace.damage("lines").to_pylist()
        assert (found["phone"], found["doubled"]) == (MASK, 1)
    assert f"has no key '{MASK}'" in refusal(ws.repair, "lines", [f"{SECRET}-9"]).message
    assert ws.repair("lines", [f"{SECRET}-1"]).removed == 1


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        (
            "Conversion Error: Could not convert string 'O'Zq7' to INT when casting from source column phone",
            "Conversion Error: Could not convert string # to INT when casting from source column phone",
        ),
        (
            "Conversion Error: Type INT64 with value 987654 can't be cast to DECIMAL(3,1)",
            "Conversion Error: Type INT64 with value # can't be cast to DECIMAL(3,1)",
        ),
        (
            'Invalid Input Error: Could not parse string "Zq7" as "%Y"\nZq7\n^\nError: Expected a number',
            "Invalid Input Error: Could not parse string #",
        ),
        (
            "Out of Range Error: Overflow in multiplication of INT32 (987654 * 987654)!",
            "Out of Range Error: Overflow in multiplication of INT32 (# * #)!",
        ),
        ("Hive's answer is not known for this: Zq7", "Hive's answer is not known for this: #"),
        (
            "Value cannot be cast to date: Zq7 (INVALID_CAST_ARGUMENT)",
            "Value cannot be cast to date: # (INVALID_CAST_ARGUMENT)",
        ),
        (
            """[CAST_INVALID_INPUT] The value 'Zq7' of the type "STRING" cannot be cast to "INT" here""",
            """[CAST_INVALID_INPUT] The value # of the type "STRING" cannot be cast to "INT" here""",
        ),
        (
            'Execution Error, return code 2. Error while processing row {"phone":"Zq7"}',
            "Execution Error, return code 2. Error while processing row #",
        ),
        (
            'Binder Error: Referenced column "fone" not found',
            'Binder Error: Referenced column "fone" not found',
        ),
    ],
)
def test_an_engines_messages_lose_their_values(message, masked):
    assert redact_message(message) == message
    with redacting(lambda: ["phone"]):
        assert redact_message(message) == masked.replace("#", MASK)


@pytest.mark.parametrize(
    ("sql", "recorded"),
    [
        ("SELECT 'Zq7', 987654, 12 FROM t", "SELECT '#', '#', 12 FROM t"),
        (
            "CALL system.create_empty_partition('t', ARRAY['Zq7'])",
            "CALL system.create_empty_partition('#', ARRAY['#'])",
        ),
        ("EXPLAIN SELECT 'Zq7' FROM t", "EXPLAIN SELECT '#' FROM t"),
        ("SELECT 987654, 'Zq7 … (cut)", "SELECT #, #"),
    ],
)
def test_a_recorded_statement_loses_its_literals(sql, recorded):
    assert without_literals(sql, "trino") == recorded.replace("#", MASK)
