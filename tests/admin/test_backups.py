import hashlib
import json
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from itertools import count

import duckdb
import pytest

import sqlkit
from sqlkit.engines.duckdb import DuckDB
from tests.runs.backfills.support import CLEAN, DAYS, RAW, correct, states
from tests.support import Bench, bag

STAMP = "sqlkit-backup.json"
_numbers = count()


def files_of(root, folder="."):
    """Return a hash of each file except the locks. SQLite moves pages between files, so it is dumped."""
    contents = {}
    for path in (root / folder).rglob("*"):
        name = path.relative_to(root)
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                contents[name] = list(database.iterdump())
        elif path.is_file() and "locks" not in name.parts and not path.suffix.startswith(".sqlite-"):
            contents[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return contents


def repacked(file, changes):
    """Copy a backup with some members changed. None removes a member."""
    copy = file.with_name(f"repacked {next(_numbers)}.zip")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if content is not None:
                new.writestr(name, content)
    return copy


WAREHOUSE = ".sqlkit/warehouses/local/sqlkit_warehouse.duckdb"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a backup 备份.zip"


def amounts(ws):
    return ws.sql(f"select amount from {RAW} order by dt")[0].to_pylist()


def test_a_restore_brings_back_the_old_state_and_can_be_reversed(chain, file):
    chain.write(".sqlkit/a new store/notes.txt", "kept")
    chain.configure("clean", '[schedule]\ncron = "0 3 * * *"')
    chain.pause("clean", paused=False)
    load = correct(chain, DAYS[0], 11)
    before, schedules = files_of(chain.root, "tasks"), chain.schedules()
    chain.backup(file)

    later = correct(chain, DAYS[0], 12)
    chain.write(".sqlkit/a new store/notes.txt", "changed")
    chain.write("tasks/later/.hidden", "")
    chain.write("notes.md", "mine")
    chain.pause("clean")
    writes = chain.ledger.last_writes("local")[RAW]
    replaced = chain.restore(file)

    # The workspace and its ledger have been open all along, as the app's are.
    assert (amounts(chain), chain.runs()[0].id) == ([11, 10, 10], load.id)
    assert states(chain, "clean") == ["stale", "done", "done"]
    assert (files_of(chain.root, "tasks"), chain.schedules()) == (before, schedules)
    assert not (chain.root / "tasks/later").exists()
    assert [(chain.root / n).read_text() for n in (".sqlkit/a new store/notes.txt", "notes.md")] == [
        "kept",
        "mine",
    ]
    assert chain.ledger.last_writes("local")[RAW] > writes
    assert (chain.undo().id, amounts(chain)) == (later.id + 1, [10, 10, 10])

    sqlkit.restore(replaced, chain.root)
    assert (amounts(chain), chain.runs()[0].id) == ([12, 10, 10], later.id)


def test_secrets_and_links_stay_out_and_are_left_alone(chain, file, tmp_path):
    private = [".streamlit/secrets.toml", ".env", "etl.keytab", "tasks/clean/.env", ".sqlkit/sessions/one"]
    for name in [*private, ".sqlkit/secret.key"]:
        chain.write(name, "hunter2")
    (outside := tmp_path / "outside").mkdir()
    (outside / "rows.json").write_text("hunter2")
    (chain.root / "landing").symlink_to(outside)

    assert chain.backup(file) == ["etl.keytab", "in", "landing"]
    with zipfile.ZipFile(file) as archive:
        assert [name for name in archive.namelist() if b"hunter2" in archive.read(name)] == []
        assert json.loads(archive.read(STAMP))["format"] == 1
    assert file.stat().st_mode & 0o077 == 0

    sqlkit.restore(file, chain.root)
    assert {(chain.root / name).read_text() for name in [*private, "landing/rows.json"]} == {"hunter2"}
    sqlkit.restore(repacked(file, {"landing/rows.json": "ours"}), chain.root)
    assert [(each / "rows.json").read_text() for each in (chain.root / "landing", outside)] == [
        "ours",
        "hunter2",
    ]


def test_a_wrong_backup_is_refused_and_nothing_changes(chain, file, tmp_path):
    chain.backup(file)
    with closing(sqlite3.connect(newer := tmp_path / "ledger.sqlite")) as ledger:
        ledger.execute("pragma user_version = 99")
    (cut := tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-500])
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    (flipped := tmp_path / "flipped.zip").write_bytes(content)
    strays = ["../out.txt", str(tmp_path / "out.txt"), "tasks/../../out.txt", ".streamlit/secrets.toml"]
    cases = [
        (tmp_path / "absent.zip", "does not exist"),
        (cut, "is damaged"),
        (flipped, "is damaged"),
        (repacked(file, {STAMP: None}), "is not a sqlkit backup: it has no"),
        (repacked(file, {STAMP: '{"format": 2}'}), "is in format 2, from a newer sqlkit"),
        (repacked(file, {"sqlkit.toml": "format = 99"}), "sqlkit.toml is in format 99"),
        (repacked(file, {".sqlkit/ledger.sqlite": newer.read_bytes()}), "The ledger is in format 99"),
        (repacked(file, {WAREHOUSE: "no database"}), "The warehouse local cannot be opened"),
        *((repacked(file, {name: "x"}), "not part of a workspace") for name in strays),
    ]
    before = files_of(chain.root)
    for wrong, message in cases:
        for root in (chain.root, tmp_path / "new"):
            with pytest.raises(sqlkit.Error, match=message):
                sqlkit.restore(wrong, root)
    assert files_of(chain.root) == before
    assert not (tmp_path / "new").exists() and not (tmp_path / "out.txt").exists()

    with pytest.raises(sqlkit.Error, match="neither a workspace nor empty"):
        sqlkit.restore(file, tmp_path)
    for place, message in [(file, "already exists"), (chain.root / "landing", "part of the workspace")]:
        with pytest.raises(sqlkit.Error, match=message):
            chain.backup(place)


def test_a_damaged_workspace_or_a_new_folder_can_be_restored(chain, file, tmp_path):
    chain.backup(file)
    chain.ledger.close()
    for name in ("sqlkit.toml", ".sqlkit/ledger.sqlite", WAREHOUSE):
        chain.write(name, "damaged" * 1000)
    replaced = sqlkit.restore(file, chain.root)
    assert (replaced / ".sqlkit/ledger.sqlite").read_text().startswith("damaged")
    assert sqlkit.restore(file, tmp_path / "new" / "place") is None
    for ws in (Bench(chain.root), Bench(tmp_path / "new" / "place")):
        assert (amounts(ws), states(ws, "monthly")) == ([10, 10, 10], ["done", "done"])


def _newer_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma user_version = 99")


def _newer_duckdb(path):
    with duckdb.connect(path) as database:
        database.execute("update sqlkit_meta.format set version = 99")


def _newer_json(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"format": 99}')


NEWER = {
    "sqlkit.toml": lambda path: path.write_text("format = 99"),
    ".sqlkit/ledger.sqlite": _newer_sqlite,
    ".sqlkit/schedules.sqlite": _newer_sqlite,
    ".sqlkit/warehouses/local/made.json": _newer_json,
    f".sqlkit/sensitive/local/{RAW}.json": _newer_json,
    WAREHOUSE: _newer_duckdb,
}


@pytest.mark.parametrize("store", NEWER)
def test_a_newer_workspace_is_refused_untouched(chain, file, store):
    chain.backup(file)
    rows = chain.write("in/rows.csv", f"id,amount,dt\n1,11,{DAYS[0]}")
    NEWER[store](chain.root / store)
    before = files_of(chain.root)
    attempts = [lambda: sqlkit.restore(file, chain.root), lambda: Bench(chain.root).backup(f"{file}.2")]
    if "schedules" not in store and "sensitive" not in store:
        attempts += [
            lambda: Bench(chain.root).load(RAW, rows),
            lambda: Bench(chain.root).sql("create table own.more (id int)", write=True),
        ]
    for attempt in attempts:
        with pytest.raises(sqlkit.Error, match="is in format 99"):
            attempt()
        assert files_of(chain.root) == before


@pytest.mark.large
def test_a_backup_comes_between_two_batches_and_a_restore_after_the_run(chain, file, tmp_path, monkeypatch):
    from sqlkit.admin.backup import back_up

    chain.configure("clean", "batch = 1")
    chain.load_rows(RAW, [{"id": 1, "amount": 20, "dt": day} for day in DAYS])
    writing, go_on, replace = threading.Event(), threading.Semaphore(0), DuckDB.replace

    def slowly(*arguments):
        writing.set()
        assert go_on.acquire(timeout=60)
        replace(*arguments)

    def while_waiting():
        # Copying the file would have cost this process DuckDB's lock on it.
        opening = [
            sys.executable,
            "-c",
            "import duckdb, sys; duckdb.connect(sys.argv[1])",
            chain.root / WAREHOUSE,
        ]
        assert b"lock" in subprocess.run(opening, capture_output=True, check=False).stderr
        threading.Timer(2, go_on.release).start()

    monkeypatch.setattr(DuckDB, "replace", slowly)
    run = chain.runner().start_run("clean", None, DAYS[0], DAYS[-1])
    try:
        assert writing.wait(60)
        back_up(chain.root, file, while_waiting)
        monkeypatch.setattr("sqlkit.admin.restore.PATIENCE_SECONDS", 0)
        monkeypatch.setattr("sqlkit.admin.restore.require_not_newer", lambda root: None)
        with pytest.raises(sqlkit.Error, match=f"busy with run {run}"):
            sqlkit.restore(file, chain.root)
    finally:
        go_on.release(100)
    assert chain.runner().wait(run).ok

    sqlkit.restore(file, chain.root)
    cut_off = chain.runs()[0]
    assert list(chain.outcomes(cut_off).values()) == ["changed", "skipped", "skipped"]
    assert chain.rows(CLEAN) == bag((1, "one", n, day) for n, day in zip((20, 10, 10), DAYS, strict=True))
    chain.resume(run)
    assert chain.rows(CLEAN) == bag((1, "one", 20, day) for day in DAYS)
