"""`sqlkit import`: the report, the files that it writes, and importing again."""

import io
import json
import tomllib
import zipfile
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sqlkit import cli
from sqlkit.engines import MissingError
from sqlkit.errors import InputError, RefusedError
from sqlkit.sql.ddl import parse_tables
from tests.support import CASES, Bench

LENDING = CASES / "lending"
DATE = "d=${2:-$(date -d '-1 day' +%Y%m%d)}\n"
PROJECT = {
    "ddl.sql": """
        create external table sale (shop string, n int) partitioned by (dt string) location '/w/sale';
        create external table total (shop string, n bigint) partitioned by (dt string) location '/w/total';
        create table part (n int) partitioned by (dt string, side string);
        create table broken (n);
        create table `../../x` (n int);
        create external table placed (n int) location '${root}/placed';
        alter table part add columns (m int);
        create view big as select shop from sale where n > 5;""",
    "load.sh": DATE + """hive -e "load data inpath '/in/$d' into table s.sale partition (dt='$d')" """,
    "daily.sh": DATE
    + """
        total="-- Running totals
        insert overwrite table s.total partition (dt='$d')
        select shop, sum(n) from s.sale where dt='$d' group by shop;"
        left="insert overwrite table s.part partition (dt='$d', side='l') select 1, 2;"
        right="insert overwrite table s.part partition (dt='$d', side='r') select 1, 2;"
        copy="drop table if exists s.copy; create table s.copy as
        select shop, n / 2 half from s.total where dt='$d';"
        case $1 in
            total) hive -e "$total"; hadoop fs -rm /old;;
            left) hive -e "$left";;
            right) hive -e "$right";;
            all) hive -e "$total$left$right$copy";;
        esac""",
    "daily_init.sh": """hive -e "insert overwrite table s.total partition (dt='$1')
        select shop, 0 from s.big" """,
    "rival.hql": "insert overwrite table s.total partition (dt='${day}') select 'x', 1",
    "count.sql": "create table s.c (a int);\ninsert overwrite table s.c\nselect 1, 2",
    "column.sh": """
        hive -e "create table s.d (a int);
        insert overwrite table s.d select
        nope from s.sale" """,
    "typed.sql": """create table s.e (a int);
        insert overwrite table s.e select n from s.sale where dt='20190726'""",
    "unknown.sql": "insert overwrite table s.gone select 1",
    "mysql.sql": "create table t (id int auto_increment) engine=InnoDB;",
    "start.sh": "touch executed",
}


@pytest.fixture
def ws(tmp_path):
    (tmp_path / "ws").mkdir()
    (tmp_path / "ws/sqlkit.toml").touch()
    return Bench(tmp_path / "ws")


def write_project(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in files.items():
            file.writestr(name, text)
    return archive


def outcomes(report):
    return {(row["file"], row["name"]): f"{row['kind']} {row['status']}: {row['message']}" for row in report}


def test_the_report_and_the_files(ws, tmp_path):
    folder = write_project(tmp_path / "p", PROJECT)
    (folder / "latin.sql").write_bytes(b"-- caf\xe9 \n")
    (folder / "link.sql").symlink_to(ws.root / "sqlkit.toml")
    found = outcomes(ws.import_project(folder))
    expected = {
        ("ddl.sql", "s.sale"): "table imported",
        ("ddl.sql", "s.broken"): "table refused: Line 5: the column n has no type",
        ("ddl.sql", "s.placed"): "table imported",
        ("ddl.sql", "big"): "task imported: It is a view",
        ("load.sh", ""): "other skipped: It only loads files",
        (
            "daily.sh",
            "total",
        ): "task imported: The script also runs hadoop, which the task does not. Like the job",
        ("daily.sh", "part"): "task imported",
        ("daily.sh", "part_right"): "task imported",
        ("daily.sh", "copy"): "task imported",
        ("daily.sh", "s.copy"): "table imported: Its columns are those that the job gives it",
        ("daily_init.sh", "total"): "task imported: It is the first load of total",
        ("rival.hql", "total"): "task refused: daily.sh total writes s.total too",
        ("count.sql", "c"): "task refused: Line 2: s.c takes 1 columns here (a), but is given 2",
        ("column.sh", "d"): "task refused: Line 4: there is no column nope",
        ("typed.sql", "e"): "task refused: Line 2: the date 20190726 is typed into the job",
        ("unknown.sql", "gone"): "task refused: Line 1: no CREATE TABLE defines s.gone",
        ("mysql.sql", ""): "other skipped: It is SQL for another database",
        ("start.sh", ""): "other skipped: It runs no HiveQL",
        ("latin.sql", ""): "other refused: It is not UTF-8",
        ("link.sql", ""): "other refused: It cannot be read: it is a link that leaves the folder",
    }
    assert {key: found.get(key, "")[: len(start)] for key, start in expected.items()} == expected
    assert sorted(ws.project().task_folders) == ["big", "copy", "part", "part_right", "total"]
    assert ws.validate() == [] and not list(tmp_path.rglob("executed"))
    assert tomllib.loads((ws.root / "tasks/total/task.toml").read_text()) == {
        **{"kind": "script", "description": "Running totals", "target": "s.total"},
        **{"format": "yyyyMMdd", "date": "d", "tables": {"s.total": {"overwrite_external": True}}},
    }
    assert "partition (dt='${d}')" in (ws.root / "tasks/total/first_load.sql").read_text()
    tables = ws.project().tables
    assert tables["s.placed"].location == "${root}/placed" and not list(tmp_path.rglob("x*"))
    assert [column.formatted_type for column in tables["s.copy"].columns] == ["string", "double"]
    assert (tables["s.sale"].period.pattern, tables["s.part"].names) == ("yyyyMMdd", ["n", "m", "dt", "side"])


def test_importing_again_updates_what_changed_and_keeps_edits(ws, tmp_path):
    def project(number):
        jobs = {f"{name}.sql": f"insert overwrite table {name} select {number}" for name in "abc"}
        return {**jobs, "ddl.sql": "".join(f"create table {name} (n int);" for name in "abcd")}

    def script(name):
        return (ws.root / f"tasks/{name}/script.sql").read_text()

    ws.write("tables/mine.sql", "create table d (mine int)")
    folder = write_project(tmp_path / "p", project(1))
    assert ws.import_project(folder, dry_run=True) and not (ws.root / "tasks").exists()
    assert "tables/mine.sql defines it" in outcomes(ws.import_project(folder))["ddl.sql", "default.d"]
    ws.edit("tasks/a/script.sql", "1", "7")
    ws.configure("b", "key = []")
    (folder / "c.sql").unlink()
    found = outcomes(ws.import_project(folder))
    assert "skipped: Its source has not changed, and your edit" in found["a.sql", "a"]
    assert "The task is kept" in found["c.sql", "c"] and "Unchanged" in found["ddl.sql", "default.a"]
    # The same project, this time as a ZIP file with a folder inside.
    found = outcomes(ws.import_project(zipped({f"p/{name}": text for name, text in project(2).items()})))
    assert "refused: It has changed, but tasks/a/script.sql was edited" in found["a.sql", "a"]
    assert [script(name)[-3] for name in "abc"] == ["7", "2", "2"]
    assert "key = []" in (ws.root / "tasks/b/task.toml").read_text()
    # Without the record, every difference is taken for an edit.
    record = ws.root / ".sqlkit/imports.json"
    record.unlink()
    assert "of its own" in outcomes(ws.import_project(folder))["b.sql", "b"] and script("b")[-3] == "2"
    record.write_text('{"format": 2}')
    with pytest.raises(RefusedError, match="newer sqlkit"):
        ws.import_project(folder)


def test_definitions_come_from_the_connection(ws, monkeypatch):
    ddl = """create external table s.a (n int) partitioned by (dt string) location '/w/a'
        tblproperties ('transient_lastDdlTime'='1')"""

    def describe(name):
        if name != "s.a":
            raise MissingError(name)
        return parse_tables(ddl, "DDL")[0]

    engine = SimpleNamespace(session=nullcontext, describe=describe, partitions=lambda table: [("20190726",)])
    monkeypatch.setattr("sqlkit.authoring.importing.tables.connect", lambda project, name: engine)
    ws.write("sqlkit.toml", '[connections.prod]\nengine = "hive"\nhost = "127.0.0.1"')
    job = "add jar /f.jar; insert overwrite table s.a partition (dt='${day}') select my_udf(1)"
    files = {"a.hql": job, "b.hql": "insert overwrite table s.b select 1"}
    prod = Bench(ws.root, "prod")
    found = outcomes(prod.import_project(zipped(files)))
    assert found["a.hql", "s.a"] == "table imported: Taken from the connection prod."
    assert "may overwrite the external table" in found["a.hql", "a"]
    assert "nor is it on prod" in found["b.hql", "b"]
    assert prod.project().table("s.a").properties == {"sqlkit.partition.format": "yyyyMMdd"}
    assert prod.task("a").period.pattern == "yyyyMMdd"


def test_a_bad_zip_file_is_refused(ws, monkeypatch):
    monkeypatch.setattr("sqlkit.authoring.importing.sources.MAX_ZIP_BYTES", 2**20)
    for archive, message in [
        (zipped({"a.sql": "", "../b.sql": ""}), "leaves the folder"),
        (zipped({"/etc/b.sql": ""}), "leaves the folder"),
        (zipped({"a\\..\\..\\b.sql": ""}), "leaves the folder"),
        (zipped({"a.sql": " " * (2**20 + 1)}), "unpack to more than"),
        (zipped({"a.txt": ""}), "has no .sql"),
        (io.BytesIO(b"PK not really"), "not a ZIP file"),
    ]:
        with pytest.raises(InputError, match=message):
            ws.import_project(archive)
    assert not (ws.root / "tables").exists()


def test_validate_checks_each_statement_of_a_script(ws):
    ws.write("tables/t.sql", "create table t (a int, b array<int>) partitioned by (dt string)")
    ws.write("tasks/job/task.toml", 'kind = "script"\ntarget = "t"\nformat = "yyyyMMdd"')
    statements = {
        "create temporary table x as select 1 a, array(1) b": "",
        "insert overwrite table t partition (dt=${dt}) select * from x": "",
        "insert overwrite table t partition (dt) select * from x": "takes 3 columns here",
        "insert overwrite table t partition (dt=${dt}) select a, c from x": "no column c",
        "insert overwrite table t partition (dt=${dt}) select my_udf(a), b from x": "my_udf",
        "insert overwrite table t partition (dt=${dt}) select a, a from x": "array<int>",
        "alter table t drop partition (day='1')": "not 'day'",
        "add jar /x.jar": "needs Hive or Spark",
    }
    ws.write("tasks/job/script.sql", ";\n".join(statements))
    found = {issue["line"]: issue["message"] for issue in ws.validate()}
    expected = {line: message for line, message in enumerate(statements.values(), 1) if message}
    assert found.keys() == expected.keys() and all(expected[line] in found[line] for line in found), found


@pytest.mark.large
def test_lending_imports_unedited(ws, capsys):
    with pytest.raises(SystemExit) as exit:
        cli.main(["-w", str(ws.root), "import", str(LENDING / "project"), "--format", "json"])
    report = json.loads(capsys.readouterr().out)
    assert exit.value.code == 0 and list(report[0]) == ["file", "kind", "name", "writes", "status", "message"]
    tasks = [row for row in report if (row["kind"], row["status"]) == ("task", "imported")]
    assert len(tasks) == 7 and ws.validate() == []
    expected = sorted(f"lend.{file.stem}" for file in (LENDING / "first/expected").glob("*.csv"))
    assert sorted(table for row in tasks for table in row["writes"]) == expected
