"""`sqlkit new --from-script`. How scripts are read is tested with `sqlkit import`."""

import shutil

import pytest

from sqlkit.authoring import import_script, validate
from sqlkit.errors import InputError
from tests.authoring.scripts import DAY, SALES, SCRIPTS, SHOPS, TABLES
from tests.support import Bench, bag

INSERT = "insert overwrite table own.totals partition (dt = '${d}')\n"
SELECT = "select shop, n from own.sales where dt = '${d}'"


@pytest.fixture
def ws(tmp_path):
    (tmp_path / "sqlkit.toml").touch()
    ws = Bench(tmp_path)
    ws.write("tables/own.sql", TABLES)
    return ws


def import_text(ws, text, partition_format=None, **variables):
    return import_script(ws.project(), "job", ws.write("job.hql", text), variables, partition_format)


@pytest.mark.large
def test_the_task_gives_the_scripts_rows(ws):
    ws.load_text("own.sales", SALES)
    ws.load_text("own.shops", SHOPS)
    for name, (text, rows) in SCRIPTS.items():
        import_text(ws, "\ufeff" + text.replace("\n", "\r\n"))
        assert validate(ws.root) == []
        run = ws.run("job", DAY if ws.task("job").period else None)
        written = bag(row for row in ws.rows("own.totals").elements() if row[-1] == DAY)
        assert written == bag((*row, DAY) for row in rows), name
        ws.undo(run.id)
        shutil.rmtree(ws.root / "tasks/job")


def test_a_new_target_comes_from_the_script(ws):
    text = """use ${db};
        create external table if not exists yearly (`date` string comment '日期', before int)
        partitioned by (`year` string) row format delimited fields terminated by '\\t' location '/w/yearly';
        insert overwrite table yearly partition (year=${y})
        select max(dt), ${y}-1 from sales where substr(dt, 1, 4) = '${y}' and n < ${most}; -- why not
        analyze table yearly partition (year=${y}) compute statistics;"""
    task = import_text(ws, text, "yyyy", db="own", most="9")
    assert task.files == ["tables/own.yearly.sql", "tasks/job/script.sql", "tasks/job/task.toml"]
    kept = text.replace("${db}", "own").replace("${most}", "9")
    assert (ws.root / "tasks/job/script.sql").read_text(encoding="utf-8") == f"{kept}\n"
    table = ws.project().table("own.yearly")
    assert (table.text_format.fields, table.columns[0].comment, table.period.pattern) == (
        "\t",
        "日期",
        "yyyy",
    )


def test_what_cannot_be_converted_is_refused_at_its_line(ws):
    for text, line, message in [
        ("-- nothing", 1, "no job that writes a table"),
        (f"use own;\nadd jar /x/y.jar;\n{INSERT}{SELECT}", 2, "needs Hive or Spark"),
        (f"{INSERT}{SELECT};\ndelete from own.sales", 3, "starts no statement"),
        (f"set a=1;\nset spark.sql.session.timeZone=PRC;\n{INSERT}{SELECT}", 2, "cannot change it"),
        ("set a=xx;" + "set a=${a}${a};" * 30 + INSERT + SELECT, 1, "longer than"),
        (f"{INSERT}{SELECT}\nand item = 'open", 3, "never closed"),
        (f"{INSERT}{SELECT}\nand item = '${{env:ITEM}}'", 3, "--var env:ITEM=VALUE"),
        (f"{INSERT}{SELECT}\nand dt <= ${{d}}", 1, "as arithmetic"),
        (f"{INSERT}select shop, n from ${{db}}.sales", 2, "--var db=VALUE"),
        (f"create table x (n int);\n{INSERT}{SELECT}\nand itme = 1", 4, "Did you mean item"),
        (INSERT.replace("${d}", DAY) + "select shop, n from own.sales", 1, "is typed into the job"),
        (INSERT.replace("dt", "ds") + SELECT, 1, "partitioned by dt"),
    ]:
        with pytest.raises(InputError, match=rf"job\.hql, line {line}\b") as caught:
            import_text(ws, text, "yyyy-MM-dd")
        assert message in str(caught.value)
    assert not (ws.root / "tasks").exists() and len(list(ws.root.glob("tables/*"))) == 1
