import shutil
from decimal import Decimal

import pytest

from sqlkit.authoring import import_script, validate
from sqlkit.errors import InputError
from tests.authoring.scripts import DAY, SALES, SCRIPTS, SHOPS, TABLES
from tests.support import Bench, bag, refusal

INSERT = "insert overwrite table own.totals partition (dt = '${d}')\n"
SELECT = "select shop, n from own.sales where dt = '${d}'"


@pytest.fixture(scope="module")
def loaded_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("scripts")
    (root / "sqlkit.toml").touch()
    ws = Bench(root)
    ws.write("tables/own.sql", TABLES)
    ws.load_text("own.sales", SALES)
    ws.load_text("own.shops", SHOPS)
    return root


@pytest.fixture
def ws(loaded_root, tmp_path):
    return Bench(shutil.copytree(loaded_root, tmp_path / "own"))


def import_text(ws, text, partition_format=None, **variables):
    return import_script(ws.project(), "job", ws.write("job.hql", text), variables, partition_format)


@pytest.mark.large
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_task_gives_the_scripts_rows(ws, name):
    text, rows = SCRIPTS[name]
    import_text(ws, text, "yyyy-MM-dd")
    assert validate(ws.root) == []
    ws.run("job", DAY)
    assert ws.rows("own.totals") == bag((*row, DAY) for row in rows)


def test_function_calls_are_kept_as_written(ws):
    calls = "named_struct('a', shop).a, floor(log10(1000)) + 0 * date_format(dt, 'YYYY')"
    import_text(ws, INSERT + SELECT.replace("shop, n", calls), "yyyy-MM-dd")
    written = (ws.root / "tasks/job/select.sql").read_text().lower()
    assert "named_struct('a', shop).a" in written and "log10(1000)" in written
    assert "'YYYY'" in (ws.root / "tasks/job/select.sql").read_text()


def test_a_plain_setting_is_a_variable_and_a_leading_comment_is_kept(ws):
    big = f"-- Big sales.\nwith big as ({SELECT} and n > ${{least}})"
    import_text(ws, f"set least=5;\n{big} {INSERT}select * from big")
    written = (ws.root / "tasks/job/select.sql").read_text()
    assert "n > 5" in written and "Big sales." in written


def test_it_previews_backfills_checks_and_undoes(ws):
    task = import_text(ws, "\ufeff" + SCRIPTS["usual"][0].replace("\n", "\r\n"))
    assert (
        "no; returns" in (ws.root / "tasks/job/select.sql").read_text() and "SET hive.exec" in task.notes[0]
    )
    assert ws.tasks()[0]["description"].startswith("Sales by city")
    preview = ws.run("job", start="2024-03-01", end="2024-03-03", dry_run=True)
    assert (preview.added, ws.rows("own.totals").total()) == (3, 0)
    ws.confirm(preview.id)
    assert ws.rows("own.totals") == bag([("上海", 3, DAY), ("Oslo", 7, DAY), ("Oslo", 9, "2024-03-03")])
    ws.undo()
    assert not ws.rows("own.totals")
    ws.write("tasks/job/checks/big.sql", "-- block: Too big.\nselect dt from new_rows where n > 8")
    assert refusal(ws.run, "job", start=DAY, end="2024-03-03").outcomes == {"changed": 1, "blocked": 1}


def test_a_new_target_comes_from_the_script_and_a_bare_variable_is_a_number(ws):
    text = """use ${db};
        create external table if not exists yearly
        (`date` string comment '日期', before int, share decimal(9,2))
        partitioned by (`year` string) row format delimited fields terminated by '\\t' location '/w/yearly';
        insert overwrite table yearly partition (year=${y})
        select max(dt), ${y}-1, 0.5 from sales where substr(dt, 1, 4) = '${y}' and n < ${most};
        analyze table yearly partition (year=${y}) compute statistics;"""
    task = import_text(ws, text, "yyyy", db="own", most="9")
    assert "tables/job.sql" in task.files and validate(ws.root) == []
    table = ws.project().table("own.yearly")
    assert (table.text_format.fields, table.columns[0].comment, table.external) == ("\t", "日期", False)
    ws.run("job", 2024)
    assert ws.rows("own.yearly") == bag([(DAY, 2023, Decimal("0.50"), "2024")])


@pytest.mark.parametrize(
    ("classes", "stored"),
    [
        ("'x.OrcSerde' stored as inputformat 'x.OrcInputFormat' outputformat 'y'", ("orc", "\x01")),
        ("'x.LazySimpleSerDe' with serdeproperties ('field.delim' = '|')", ("textfile", "|")),
    ],
    ids=["orc", "text"],
)
def test_a_format_that_is_given_as_classes_is_kept(ws, classes, stored):
    import_text(ws, f"create table t (a int) row format serde {classes}; insert overwrite table t select 1")
    table = ws.project().table("t")
    assert (table.stored_as, table.text_format.fields) == stored


def test_a_range_of_a_dynamic_script_becomes_the_partition_and_a_wider_one_is_blocked(ws):
    text = "insert overwrite table own.totals partition (dt) select shop, n, dt from own.sales\n"
    text += "where dt between '${first}' and '${last}'"
    with pytest.raises(InputError, match=r"line 2: .*--var 'last=\$\{first\}'"):
        import_text(ws, text)
    import_text(ws, text, last="${first}")
    assert ws.run("job", DAY).added == 3
    ws.edit("tasks/job/select.sql", "AND '${dt}'", "AND '9'")
    assert "not asked for" in refusal(ws.run, "job", DAY).message


def test_a_table_with_no_partitions(ws):
    task = import_text(ws, "insert overwrite table own.shops select city, id from own.shops")
    assert "city goes into id, by its position" in task.notes[0]
    ws.run("job")
    assert ws.rows("own.shops") == bag([("上海", "a"), ("Oslo", "b")])


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("-- nothing", 1, "no INSERT OVERWRITE"),
        ("#!/bin/bash\nhive -e 'x'", 1, "shell script"),
        (f"\n{INSERT.replace('overwrite', 'into')}{SELECT}", 2, "INSERT INTO adds rows"),
        (f"{INSERT}{SELECT};\n-- and\n{INSERT}{SELECT}", 4, "second INSERT"),
        (f"from own.sales\n{INSERT}select shop, n", 1, "FROM comes before"),
        (f"{INSERT} if not exists {SELECT}", 1, "IF NOT EXISTS"),
        (f"use own;\nadd jar /x/y.jar;\n{INSERT}{SELECT}", 2, "engine's own functions"),
        (f"use own;\ncreate table x as select 1;\n{INSERT}{SELECT}", 2, "Make this step a WITH"),
        (f"{INSERT}{SELECT};\ndelete from own.sales", 3, "only replaces its target's rows"),
        (f"set a=1;\nset spark.sql.session.timeZone=UTC;\n{INSERT}{SELECT}", 2, "can change the rows"),
        (f"set a=1\n{INSERT}{SELECT}", 1, "lack its semicolon"),
        ("set a=xx;" + "set a=${a}${a};" * 30, 1, "longer than"),
        (f"{INSERT}{SELECT}\nand item = 'open", 3, "never closed"),
        (f"{INSERT}{SELECT}\nand and", 3, "near"),
        (f"{INSERT}{SELECT}\nand dt < current_date", 3, "reads the clock"),
        (f"{INSERT}{SELECT}\nand item = '${{env:ITEM}}'", 3, "--var env:ITEM=VALUE"),
        (f"{INSERT}{SELECT}\nand dt > '$start'", 3, "variable of a shell"),
        (f"{INSERT}{SELECT}\nand dt > '{{{{ ds }}}}'", 3, "variable of a shell or a scheduler"),
        (f"{INSERT}{SELECT}\nand dt <= ${{d}}", 3, "as arithmetic"),
        (f"{INSERT}select shop, n from own.sales_${{d}}", 2, "part of a name"),
        (f"{INSERT}select shop, n from ${{db}}.sales", 2, "--var db=VALUE"),
        (f"{INSERT}select shop, n from ${{d}}", 2, "cannot name a table"),
        (f"{INSERT}select shop, n\nfrom own.gone", 3, "own.gone is not in tables/"),
        (f"{INSERT}{SELECT}\nand itme = 1", 3, "Did you mean item"),
        (f"{INSERT}select * from own.sales where dt = '${{d}}'", 2, "has 4 columns, but the target takes 2"),
        (f"{INSERT}select * from own.shops a join own.shops b using (id)", 2, "List them"),
        (INSERT.replace("${d}", DAY) + "select shop, n from own.sales", 1, "must be one variable"),
        (INSERT.replace("${d}", "${d}-01") + SELECT, 1, "must be one variable"),
        (INSERT.replace("dt", "ds") + SELECT, 1, "partitioned by dt"),
        (f"set hivevar:d=20240302;\n{INSERT}{SELECT}", 2, "formatted as yyyyMMdd"),
        (
            f"create table own.totals (n int, shop string) partitioned by (dt string);{INSERT}{SELECT}",
            1,
            "other col",
        ),
        (
            "create table t (n int) partitioned by (dt string, c string);\n"
            "insert overwrite table t partition (dt='${d}', c) select n, shop from own.sales",
            2,
            "one partition column",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_what_cannot_be_converted_is_refused_at_its_line(loaded_root, text, line, message):
    with pytest.raises(InputError, match=rf"job\.hql, line {line}\b") as caught:
        import_text(Bench(loaded_root), text, "yyyy-MM-dd")
    assert message in str(caught.value) and not (loaded_root / "tasks").exists()


def test_nested_comments_are_read_in_scripts_and_in_tables(ws):
    comment = "/* off: /* old */ drop table t; it's done */\n"
    ws.write("tables/own.sql", comment + TABLES)
    import_text(ws, f"{comment}{INSERT}{comment}{SELECT}", "yyyy-MM-dd")
    assert validate(ws.root) == []
