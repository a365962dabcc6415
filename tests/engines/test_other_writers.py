"""Tables that other jobs and other workspaces use too."""

import shutil
from datetime import date

import pytest

from sqlkit.runs import publish
from sqlkit.runs.publish import Publisher
from tests.engines.support import CLUSTERS, DAILY, Warehouse, notes
from tests.support import QUOTES, bag, quote, refusal
from tests.textbook.jobs import quotes_ddl, their_table

COPY = "sensitop.equd_h"


@pytest.mark.only(*CLUSTERS)
def test_two_workspaces_take_turns(own, tmp_path, monkeypatch):
    root = shutil.copytree(own.root, tmp_path / "other", ignore=shutil.ignore_patterns(".sqlkit"))
    other, write, meanwhile = Warehouse(root, own.connection), Publisher.write, []
    monkeypatch.setattr(publish, "LOCK_TIMEOUT_SECONDS", 1)

    def write_after_the_other_has_tried(publisher, *arguments):
        monkeypatch.setattr(Publisher, "write", write)
        meanwhile.append(refusal(other.load_rows, DAILY, notes((2, "a"))).message)
        write(publisher, *arguments)

    monkeypatch.setattr(Publisher, "write", write_after_the_other_has_tried)
    own.load_rows(DAILY, notes((1, "a")))
    assert "Another workspace is writing own.daily" in meanwhile[0]
    assert (own.rows(DAILY), own.unneeded_work_tables()) == (bag([(1, "", "a")]), set())


@pytest.mark.only("hive", "spark")
def test_an_external_table_is_overwritten_once_its_task_opts_in(own, tmp_path):
    (folder := tmp_path / "raw").mkdir()
    ddl = f"(id int, note string) partitioned by (dt string) location '{folder.as_uri()}'"
    own.admin("drop table own.daily", f"create external table own.daily {ddl}")
    own.write("tasks/t/select.sql", "select 1 as id, 'new' as note where ${dt} <> 'never'")
    own.write("tasks/t/task.toml", 'kind = "partition"\ntarget = "own.daily"\nformat = "yyyy"')
    assert "overwrite_external" in refusal(own.run, "t", 2020).message
    own.configure("t", '[tables."own.daily"]\noverwrite_external = true')
    run = own.run("t", 2020)
    assert own.rows(DAILY) == bag([(1, "new", "2020")])
    own.undo(run.id)
    assert own.partitions(DAILY) == []
    assert not any(path.stat().st_size for path in folder.rglob("[!._]*") if path.is_file())


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_reload_keeps_an_older_jobs_table_filled(blank, partitioned):
    ws = blank.keep_only("stocks").ready()
    days = (date(1990, 1, 2), date(1991, 1, 2), date(1991, 1, 3))
    rows = [{"secID": "old", "tradeDate": day, "year": str(day.year)} for day in days]
    old_jobs = their_table(ws, quotes_ddl(ws, COPY, partitioned), rows)
    before = old_jobs.content(COPY)
    ws.configure("stock_reload", f'copy_to = "{COPY}"')
    ws.load_response("a.json", quote("x", "1991-01-02"))
    preview = ws.run("stock_reload", 1991, dry_run=True, allow_shrink=True)
    assert ws.findings(preview)["lost_from_copy"].count == 1
    ws.confirm(preview.id)
    assert bag((row["secID"], row["tradeDate"]) for row in old_jobs.rows(COPY)) == bag(
        [("old", days[0]), ("x", days[1])]
    )
    assert [each["state"] for each in ws.status("stock_reload", start=1991, end=1991)] == ["done"]
    ws.by_hand(ws.restore_sql(preview.id))
    assert (old_jobs.content(COPY), ws.rows(QUOTES)) == (before, bag([]))
