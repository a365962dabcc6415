"""What a cluster tells before anything is written: a run's size, and its counts by SELECTs alone."""

import re

import pytest

from sqlkit.cli import main
from sqlkit.errors import RefusedError
from tests.engines.support import CLUSTERS, DAILY, PLAIN, notes
from tests.support import ORDERS, change, line, refusal

pytestmark = pytest.mark.only(*CLUSTERS)


def require_same_preview(ws, task, *when):
    """Preview on a read-only connection, and compare with a full preview. Return the first."""
    reader, before = ws.through("reader", writable=None), ws.engine().work_tables()
    counted = reader.run(task, *when, dry_run=True)
    assert ws.engine().work_tables() == before
    sent = {statement.sql.split()[0].upper() for statement in reader.statements(counted.id)}
    assert sent <= {"SELECT", "WITH", "DESCRIBE", "SHOW", "EXPLAIN", "REFRESH", "SET"}
    full = ws.run(task, *when, dry_run=True)
    figures = [
        (run.outcomes, run.added, run.changed, run.removed, on.report(run.id).totals, set(on.findings(run)))
        for on, run in ((reader, counted), (ws, full))
    ]
    assert figures[0] == figures[1]
    assert (counted.can_confirm, full.can_confirm) == (False, True)
    assert "only counted" in counted.message
    return counted


def test_a_rollup(blank):
    ws = blank.keep_only("sales").ready()
    ws.load_rows(ORDERS, [line("o1", 10, "2021-08-01")])
    ws.run("sale_daycount", "2021-08-01")
    ws.load_rows(ORDERS, [line("o1", 12, "2021-08-01"), line("o2", 5, "2021-08-01", store_id="s2")])
    counted = require_same_preview(ws, "sale_daycount", "2021-08-01")
    assert counted.added and counted.changed
    reader = type(ws)(ws.root, "reader")
    with pytest.raises(RefusedError, match="read-only"):
        reader.confirm(counted.id)


def test_a_zipper(blank):
    ws = blank.keep_only("employees").ready()
    days = [change("1", f"P{n}", f"2019-07-2{n} 10:00:00", f"2019072{n}") for n in (5, 6)]
    ws.load_rows("biz_emp", days)
    ws.admin("drop table default.zipper_biz_emp_state")
    early = ws.through("early", writable=None)
    assert (
        "before the task's first run"
        in refusal(early.run, "employee_zipper", "20190725", dry_run=True).message
    )
    ws.run("employee_zipper", "20190725")
    counted = require_same_preview(ws, "employee_zipper", "20190726")
    assert (counted.added, counted.changed) == (1, 1)


def test_a_script(own):
    own.load_rows(PLAIN, [{"id": 1, "note": "a"}, {"id": 2, "note": "b"}])
    own.write("tasks/t/task.toml", f'kind = "script"\ntarget = "{DAILY}"\nformat = "yyyy"')
    own.write(
        "tasks/t/script.sql",
        f"""set mapreduce.job.reduces=1;
        create temporary table few as select * from {PLAIN} where id > 1;
        insert overwrite table {DAILY} partition (dt = '${{dt}}') select id, note from few""",
    )
    assert require_same_preview(own, "t", 2020).added == 1


def test_the_size_of_a_run(own, capsys):
    own.write("tables/copy.sql", "create table own.copy (id int, note string) partitioned by (dt string)")
    own.write("tasks/t/select.sql", f"select id, note from {DAILY} where dt = ${{dt}}")
    own.write("tasks/t/task.toml", 'kind = "partition"\ntarget = "own.copy"\nformat = "yyyy"')
    own.ready().load_rows(DAILY, notes((1, "2020"), (2, "2021"), (3, "2022")))
    own.run("t", 2020)

    def on_disk(table, *years):
        [folder] = own.server.folder.glob(f"warehouse/own*/{table}")
        files = (file for year in years for file in (folder / f"dt={year}").glob("[!._]*"))
        return sum(file.stat().st_size for file in files)

    assert own.estimate("t", start=2020, end=2021) == [
        {"table": DAILY, "use": "read", "partitions": 2, "bytes": on_disk("daily", 2020, 2021)},
        {"table": "own.copy", "use": "keep", "partitions": 1, "bytes": on_disk("copy", 2020)},
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["-w", str(own.root), "-c", own.connection, "run", "t", "2021", "--dry-run"])
    said = capsys.readouterr().err
    assert re.match(r"It reads 1 partition of own.daily \(\d+ bytes\). For an undo it keeps nothing.", said)
