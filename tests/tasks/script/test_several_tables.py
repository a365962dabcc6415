"""The reports, pages and guards outside the write path, for a script that writes two tables."""

from decimal import Decimal

import pytest

from sqlkit.cli.progress import print_report
from sqlkit.diff.row_changes import row_changes
from sqlkit.errors import InputError, RefusedError
from sqlkit.masking.columns import sensitive_in
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui.overview.data import EarlierReads, all_states
from sqlkit.ui.overview.table_graph import TableGraph
from sqlkit.ui.runs.data import runs_for
from sqlkit.ui.take_over.data import script_dates
from tests.support import Bench, bag
from tests.tasks.script.jobs import add_script, day, deliver

TABLES = """
create table ev (k string, v int) partitioned by (dt string) tblproperties ('sqlkit.sensitive.columns' = 'k');
create table running (amount decimal(9, 2)) partitioned by (dt string);
create table by_key (who string, amount decimal(9, 2)) partitioned by (initial string);
"""
SCRIPT = """
insert overwrite table running partition (dt = '${dt}')
select sum(amount) from (
    select amount from running where dt = '${before}'
    union all select cast(v as decimal(9, 2)) from ev where dt = '${dt}'
) t;
insert into by_key partition (initial = 'x') select k, v * 100 from ev where dt = '${dt}'
"""


@pytest.fixture
def ws(ws):
    ws.write("tables/two.sql", TABLES)
    add_script(ws, "two", SCRIPT, target="running")
    return ws


def printed(ws, run, capsys):
    print_report(ws, run.id, "table")
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.large
def test_reports_keep_the_tables_apart(ws, capsys, tmp_path):
    deliver(ws, {1: {"a": 1}, 2: {"b": 2}})
    assert script_dates(ws.task("two"), ws.engine(), ws).starts_empty
    ws.run("two", start=day(1), end=day(2))
    reads = EarlierReads()

    def states():
        return [s.state for s in all_states([ws.task("two")], ws.engine(), ws, reads)["two"]]

    assert states() == states() == ["done", "done"]
    deliver(ws, {1: {"a": 5}})
    assert states() == ["stale", "waiting"]

    shadow = ws.shadow("two", start=day(1), end=day(2))
    report = ws.report(shadow.id)
    assert [(row.diff.added, row.diff.removed) for row in report.partitions] == [(1, 1), (2, 2)]
    totals = report.by_table["by_key"].comparison(by_partition=False)
    assert [(row.measure, row.production, row.shadow) for row in totals] == [
        ("rows", 2, 2),
        ("amount", 300, 700),
    ]
    assert any(line.startswith("by_key amount 300.00 700.00") for line in printed(ws, shadow, capsys))

    # The checkpoints that a replay needs survive a backup.
    ws.backup(tmp_path / "backup")
    ws.restore(tmp_path / "backup")
    ws = Bench(ws.root)
    run = ws.run("two", day(1))
    assert states() == ["done", "done"]
    running, by_key = ws.report(run.id).by_table.values()
    assert (running.totals, by_key.totals) == ({"amount": (4, 12)}, {"amount": (300, 700)})
    assert {
        f"{day(2)} changed 2 0 2 replayed",
        "by_key x 2 2 1 0 1",
        "running amount 4.00 12.00 +8.00",
    } <= set(printed(ws, run, capsys))
    rows = row_changes(by_key, ws.engine(), None, 9, sensitive_in(ws.project(), by_key.table))
    assert bag((row.verb, row.values["who"] == "a", row.values["amount"]) for row in rows) == bag(
        [("Removes", False, Decimal(100)), ("Adds", False, Decimal(500))]
    )
    assert (ws.diff("by_key", run=run.id).added, ws.diff("running", run=run.id).added) == (1, 2)
    with pytest.raises(InputError, match="has rows of running, by_key"):
        ws.diff(run=run.id)
    assert runs_for(ws, "by_key", [ws.task("two")], 9)[0].id == run.id

    run.state = "running"
    ws.ledger.save(run)
    table_range, signoffs = ws.signoff_manager("by_key", None, None, None)
    assert (table_range.task.name, table_range.period) == ("two", None)
    with pytest.raises(RefusedError, match="may be writing by_key"):
        signoffs.sign(signoffs.fingerprints(), [], {}, "")


def test_each_table_has_its_task_even_if_that_is_broken(ws):
    def nodes():
        return TableGraph(project := ws.project(), Lineage(project), {}).nodes

    assert ws.tasks()[0]["targets"] == ["running", "by_key"]
    assert (nodes()["default.by_key"].tasks, nodes()["default.by_key"].sources) == (["two"], {"default.ev"})
    assert ws.table_range("running").period == ws.task("two").period

    ws.write("sqlkit.toml", '[connections.local]\nwritable = ["running"]')
    ws.configure("two", '\n[schedule]\ncron = "0 2 * * *"')
    with pytest.raises(RefusedError, match="may not write by_key"):
        ws.pause("two", paused=False)

    ws.write("tasks/two/script.sql", f"{SCRIPT} from from")
    assert nodes()["default.by_key"].tasks == ["two"]
    assert "who" in sensitive_in(ws.project(), ws.project().table("by_key"))
