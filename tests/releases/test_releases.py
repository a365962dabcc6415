"""The present code reads everything that each release stored. `make.py` made the archives."""

import json
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import sqlkit
from sqlkit.runs import records
from tests.releases import make
from tests.support import Bench, refusal

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
# Its cast is rounded by 61782f1, and cut by Hive.
CHANGED_MEANING = {"scores"}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def facts(release):
    return json.loads((release / "facts.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def an_hour_later(facts, monkeypatch):
    """Previews and undo expire, so the ledger's clock is put back."""
    shift = datetime.fromisoformat(facts["made"]) + timedelta(hours=1) - datetime.now(UTC)

    class Clock(datetime):
        @staticmethod
        def now(tz):
            return datetime.now(tz) + shift

    monkeypatch.setattr(records, "datetime", Clock)


@pytest.fixture
def ws(release, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", make.USER)
    return Bench(shutil.copytree(release / "workspace", tmp_path / "workspace"))


def test_rows_and_records_are_as_the_release_read_them(ws, facts):
    assert {name: make.rows(ws, name) for name in facts["rows"]} == facts["rows"]
    assert make.runs(ws) == facts["runs"]
    assert all(ws.report(run["id"]).run.id == run["id"] for run in facts["runs"])
    assert make.fired(ws) == facts["firings"]
    assert [each["task"] for each in ws.schedules() if not each["paused"]] == ["paid"]
    assert make.history(ws) == facts["history"]
    assert make.plain(ws.query("paid_on", day=make.FIRST).to_pylist()) == facts["query"]
    assert not [task for task in ws.tasks() if task.get("error")]


@pytest.mark.large
def test_partitions_keep_their_states(ws, facts):
    expected = {task: states for task, states in facts["states"].items() if task not in CHANGED_MEANING}
    found = {task: make.states(ws, task) for task in expected}
    # 61782f1 reported a partition as done even when a partition upstream was not.
    for task in ("regions", "large_payments"):
        found[task][""] = found[task][""].replace("waiting", "done")
    assert found == expected


def test_a_task_whose_meaning_changed_is_stale_until_it_has_run(ws):
    assert {each["state"] for each in ws.status("scores", start=make.FIRST, end=make.LAST)} == {"stale"}
    assert ws.run("scores", start=make.FIRST, end=make.LAST).changed
    assert {each["state"] for each in ws.status("scores", start=make.FIRST, end=make.LAST)} == {"done"}


def test_runs_can_be_undone(ws, facts):
    for undo in facts["undos"]:
        assert ws.ledger.get(undo["run"]).can_undo
        ws.undo(undo["run"])
        assert make.rows(ws, undo["table"]) == undo["rows"] != facts["rows"][undo["table"]]


def test_the_preview_publishes(ws, facts):
    preview = facts["preview"]
    ws.confirm(preview["run"])
    assert make.rows(ws, preview["table"]) == preview["rows"] != facts["rows"][preview["table"]]


def test_the_sign_off_still_blocks_writes(ws, facts):
    assert make.plain(ws.signoffs("paid")) == facts["signoffs"]
    ws.edit("tasks/paid/select.sql", "amount > 0", "amount > 20")
    assert "signed" in refusal(ws.run, "paid", make.FIRST).message
    assert make.rows(ws, "paid") == facts["rows"]["paid"]


def test_zippers_and_extracts_continue_without_changes(ws, facts):
    for task, day in (("shelf_history", make.LAST), ("employee_zipper", "20210302"), ("members", None)):
        run = ws.run(task, day)
        assert (run.added, run.changed, run.removed) == (0, 0, 0)
        assert make.rows(ws, run.short_target) == facts["rows"][run.short_target]


def test_the_backup_restores(release, facts, tmp_path):
    sqlkit.restore(release / "backup.zip", tmp_path / "restored")
    ws, expected = Bench(tmp_path / "restored"), facts["backup"]
    assert {name: make.rows(ws, name) for name in expected["rows"]} == expected["rows"]
    assert make.runs(ws) == expected["runs"]
    ws.undo()
    assert make.rows(ws, "paid") == []
