"""Save a small workspace as a release stores it. Run it with that release's sqlkit and tests on the path.

    python tests/releases/make.py tests/releases/RELEASE.tar.xz

The archive holds `workspace/`, an earlier `backup.zip` of it, and `facts.json`: what the release read there.
"""

import getpass
import json
import os
import shutil
import socket
import sqlite3
import sys
import tarfile
import tempfile
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import sqlkit
from sqlkit.runs.worker import workers
from sqlkit.scheduler import Scheduler, firings, set_paused
from sqlkit.sql.tables import short_name
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory
from tests import layers
from tests.support import Bench, change, quote, refusal

USER = "analyst"
FIRST, LAST = "2021-03-01", "2021-03-03"
DAYS = [FIRST, "2021-03-02", LAST]
BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"
SIDE_TABLES = ["zipper_biz_emp_events", "shelf_history_deltas", "members_watermark"]
FILES = {
    "tables/own.sql": f"""
create table payments (id int, region string, amount decimal(9, 2), score string) {BY_DAY};
create table paid (id int, region string, amount decimal(9, 2)) {BY_DAY};
create table scores (id int, points int) {BY_DAY};
create table totals (group_type string, region string, amount decimal(38, 2), payments bigint) {BY_DAY};
create table regions (region string, payments bigint) stored as orc;
create table shelves (item string, price int) {BY_DAY};
create table shelf_history (item string, price int, start_date string, end_date string) stored as orc;
create table members (id bigint, phone string, modified_at timestamp, joined string) stored as orc
tblproperties ('sqlkit.sensitive.columns' = 'phone');
""",
    "tasks/paid/task.toml": """kind = "partition"
target = "paid"
key = ["id"]
measures = ["amount"]

[schedule]
cron = "0 2 * * *"
""",
    "tasks/paid/select.sql": (
        "select dt, id, upper(region) as region, amount from payments\n"
        "where dt in (${partitions}) and amount > 0\n"
    ),
    "checks/paid.toml": '[block]\nnot_null = ["region"]\n',
    # Hive cuts '3.7' to 3, and DuckDB rounds it to 4.
    "tasks/scores/select.sql": "select id, cast(score as int) as points from payments where dt = ${dt}\n",
    "tasks/scores/task.toml": 'kind = "partition"\ntarget = "scores"\nkey = ["id"]\n',
    "tasks/regions/select.sql": "select region, count(*) as payments from paid group by region\n",
    "tasks/regions/task.toml": 'kind = "partition"\ntarget = "regions"\n',
    "tasks/totals/select.sql": "select dt, id, region, amount as price from paid where dt in (${partitions})",
    "tasks/totals/task.toml": """kind = "rollup"
target = "totals"
levels = { region = { id = "region" } }
groups = { all = [], region = ["region"] }
measures = { amount = { sum = "price" }, payments = { count = "id" } }
""",
    "tasks/large_payments/select.sql": "select id, amount from paid where amount > 20\n",
    "tasks/large_payments/task.toml": 'kind = "view"\ntarget = "large_payments"\n',
    "tasks/shelf_history/task.toml": """kind = "zipper"
source = "shelves"
target = "shelf_history"
key = ["item"]
tracked = ["price"]
snapshots = true
""",
    "tasks/members/task.toml": """kind = "extract"
source = "club"
table = "members"
target = "members"
watermark = "modified_at"
key = ["id"]
derived = { joined = "substr(cast(modified_at as string), 1, 10)" }
""",
    "queries/paid_on.sql": (
        "-- One day's payments.\n-- param day: day(yyyy-MM-dd)\n"
        "select id, amount from paid where dt = ${day} order by id\n"
    ),
}
SCRIPT = """
create database notes;
create table notes.remarks (id int, remark string, tags array<string>) partitioned by (dt string);
insert into notes.remarks partition (dt = '2021-03-01') select 1, '重庆 it\\'s', array('a', 'b');
create view notes.short_remarks as select id, substr(remark, 1, 2) as remark from notes.remarks;
"""


def plain(value):
    return json.loads(json.dumps(value, default=str))


def rows(ws, table):
    return sorted(plain(ws.sql(f"select * from {table}").to_pylist()), key=repr)


def runs(ws):
    names = ("id", "action", "name", "user", "status", "message", "added", "changed", "removed", "pinned")
    return [{name: getattr(run, name) for name in names} for run in ws.runs()]


def states(ws, task):
    return {each["partition"]: each["state"] for each in ws.status(task)}


def history(ws):
    return [entry.text for entry in ScriptHistory(ws.project()).newest(10)]


def fired(ws):
    return [[each.task, each.partition, each.state, each.run] for each in firings(ws.project())]


def _payments(day, count):
    lines = (f"{n},{('north', '重庆')[n % 2]},{n * 10}.50,{n + 2}.7,{day}\n" for n in range(1, count + 1))
    return "id,region,amount,score,dt\n" + "".join(lines)


def _add_member(ws, number):
    (ws.root / "sources").mkdir(exist_ok=True)
    with closing(sqlite3.connect(ws.root / "sources/club.sqlite")) as source, source:
        source.execute("create table if not exists members (id integer, phone text, modified_at text)")
        row = (number, f"1000000000{number}", f"2021-03-0{number} 09:00:00")
        source.execute("insert into members values (?, ?, ?)", row)


def _run_before_backup(ws):
    for name, text in FILES.items():
        ws.write(name, text)
    ws.edit(
        "sqlkit.toml",
        "[limits]",
        '[sources.club]\nengine = "sqlite"\npath = "sources/club.sqlite"\n\n[limits]',
    )
    ws.setup()
    for day in DAYS:
        ws.load_text("payments", _payments(day, 3))
    ws.run("paid", start=FIRST, end=DAYS[1])


def _run_after_backup(ws):
    """Return the runs that can be undone, each with the table that it changes, and an open preview."""
    set_paused(ws.project(), ["paid"], False, datetime(2021, 3, 3, 12, tzinfo=UTC))
    Scheduler(ws.root, "local", lambda: datetime(2021, 3, 4, 2, tzinfo=UTC)).fire_due()
    ws.run("scores", start=FIRST, end=LAST)
    rollup = ws.run("totals", start=FIRST, end=LAST)
    ws.pin(ws.run("regions").id)
    ws.sign("paid", FIRST, note="Agrees with the bank.")
    ws.undo(ws.load_text("payments", _payments(FIRST, 4)).id)
    refusal(ws.load_text, "payments", "id,region,amount,score,dt\nx,north,1,1,2021-03-01\n")
    ws.run("large_payments")
    ws.edit("tasks/large_payments/select.sql", "> 20", "> 30")
    view = ws.run("large_payments")
    ws.sql(SCRIPT, write=True)
    ws.sql("insert into notes.remarks partition (dt = '2021-03-02') select 2, '', array('c')", write=True)
    insert = ws.runs(1)[0]
    ScriptHistory(ws.project()).save(
        HistoryEntry("select * from notes.remarks", datetime.now(UTC), state="done")
    )

    ws.load_text("shelves", f"item,price,dt\ntea,10,{FIRST}\nrice,4,{FIRST}\ntea,12,{LAST}\nrice,4,{LAST}\n")
    ws.run("shelf_history", FIRST)
    snapshot = ws.run("shelf_history", LAST)
    for number in (1, 2):
        _add_member(ws, number)
        extract = ws.run("members")

    staff = [change(number, "clerk", "2021-03-01 09:00:00", "20210301") for number in "12"]
    ws.load_rows("biz_emp", [*staff, change("1", "manager", "2021-03-02 09:00:00", "20210302")])
    ws.run("employee_zipper", "20210301")
    merge = ws.run("employee_zipper", "20210302")
    ws.load_response("2016.json", quote("600001.XSHG", "2016-03-01"), quote("600001.XSHG", "2016-03-02"))
    ws.run("stock_reload", "2016")
    landing = ws.load_response("2015.json", quote("600001.XSHG", "2015-03-02"))
    ws.run("stock_reload", "2015")
    layers.load_ods(ws, layers.ods_rows(DAYS[:2]))
    layers.run_tasks(ws, [*layers.BELOW_DWS, "sale_daycount", *layers.ABOVE_DWS], FIRST, DAYS[1])

    ws.load_text("payments", _payments("2021-03-04", 2))
    backfill = ws.run("paid", "2021-03-04", downstream=True)
    ws.load_text("payments", _payments("2021-03-05", 2))
    preview = ws.run("paid", "2021-03-05", dry_run=True)
    undoable = {
        backfill.id: "paid",
        **{run.id: run.short_target for run in (rollup, snapshot, extract, merge)},
    }
    return undoable | {run.id: run.short_target for run in (view, insert, landing)}, preview


def _wait_for_workers():
    for worker in workers():
        worker.join()


def _facts(folder):
    ws = Bench(sqlkit.init(folder / "workspace", empty=True).root)
    _run_before_backup(ws)
    ws.backup(folder / "backup.zip")
    in_backup = {"rows": {name: rows(ws, name) for name in ("payments", "paid")}, "runs": runs(ws)}
    undoable, preview = _run_after_backup(ws)
    _wait_for_workers()
    shutil.rmtree(ws.root / "in")
    # The facts are read from a copy, since undoing changes it.
    ws = Bench(shutil.copytree(ws.root, folder / "copy"))
    made = ["large_payments", "notes.remarks", "notes.short_remarks"]
    tables = {name: rows(ws, name) for name in (*map(short_name, ws.project().tables), *SIDE_TABLES, *made)}
    ran = {run.name for run in ws.runs() if run.action == "run"}
    facts = {
        "made": datetime.now(UTC),
        "backup": in_backup,
        "rows": {name: found for name, found in tables.items() if found},
        "runs": runs(ws),
        "states": {task: states(ws, task) for task in sorted(ran)},
        "signoffs": ws.signoffs("paid"),
        "firings": fired(ws),
        "history": history(ws),
        "query": ws.query("paid_on", day=FIRST).to_pylist(),
    }
    ws.confirm(preview.id)
    facts["preview"] = {"run": preview.id, "table": "paid", "rows": rows(ws, "paid")}
    _wait_for_workers()
    ws = Bench(shutil.copytree(folder / "workspace", folder / "second copy"))
    facts["undos"] = []
    for run, table in sorted(undoable.items(), reverse=True):
        ws.undo(run)
        facts["undos"].append({"run": run, "table": table, "rows": rows(ws, table)})
    _wait_for_workers()
    return plain(facts)


def _contents(path):
    if path.suffix != ".zip":
        return [path.read_bytes()]
    with zipfile.ZipFile(path) as archive:
        return [archive.read(name) for name in archive.namelist()]


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(archive):
    # A short name turns up by chance among a database's bytes, so it is sought as JSON has it.
    names = [name if len(name) > 4 else f'"{name}"' for name in (socket.gethostname(), getpass.getuser())]
    private = [*names, str(Path.home()), sys.prefix, sqlkit.__path__[0]]
    os.environ["LOGNAME"] = USER
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text = json.dumps(_facts(folder), ensure_ascii=False, indent=1)
        (folder / "facts.json").write_text(text, encoding="utf-8")
        kept = [folder / "facts.json", folder / "backup.zip", folder / "workspace"]
        for path in filter(Path.is_file, [*kept, *kept[-1].rglob("*")]):
            for word in (*private, folder.name):
                if any(word.encode() in content for content in _contents(path)):
                    sys.exit(f"{path.relative_to(folder)} holds {word}, which names this machine.")
        with tarfile.open(archive, "w:xz") as packed:
            for path in kept:
                packed.add(path, path.name, filter=_anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
