"""On Spark, Trino and Presto, users' SQL gives Hive's answer or is refused by name."""

import json
from collections import Counter
from datetime import datetime

import pytest

from sqlkit.errors import InputError
from sqlkit.sql.parsing.user_sql import parse_user_query
from tests.sql.hiveql import differential, on_clusters
from tests.support import CASES, bag, refusal

OTHERS = ("spark", "trino", "presto")
ANSWERS = json.loads((CASES / "task-answers.json").read_text(encoding="utf-8"))
# None of these may be refused, for any row of the table.
EVERYDAY = """
cast(n as int); cast(x as int); cast(d as int); cast(n as bigint); cast(n as double)
cast(x as decimal(10,2)); cast(e as decimal(10,2)); cast(x as string); cast(d as string); cast(ts as string)
cast(ts as date); cast(s as boolean); cast(s as varchar(3)); i + j; i / j; d / d; d / 100; d * 0.5; i % j
i div 7; n + i; pmod(i, j); i * 100.0 / j; n = 1; n < 10; n = i; dt > '2019-07-25'; ts >= '2019-07-25'
i in (1, 7); i between 0 and 10; if(t, i, s); coalesce(d, 0); nvl(s, 0); nullif(i, 0); greatest(i, j)
round(x, 2); round(d, 1); floor(x); abs(d); length(s); trim(s); substr(s, 0, 2); substr(s, j, 2)
substr(dt, 1, 7); concat(d, '|'); concat_ws('-', s, p); instr(s, p); lpad(j, 3, 0); replace(s, 'a', 'xx')
md5(s); hash(s); s like 'a_c'; s rlike '\\\\d{2,}'; split(s, ',')[1]
regexp_extract(s, '([a-z]+)([0-9]+)', 2); regexp_replace(s, '(\\\\w)(\\\\d+)', '$2-$1'); size(arr); arr[0]
m['a']; to_date(ts); year(dt); hour(ts); weekofyear(dt); date_add(dt, j); datediff(dt, ts)
add_months(dt, j); last_day(dt); months_between(ts, dt); trunc(dt, 'MM'); date_format(ts, 'yyyyMMdd')
date_format(ts, 'YYYY-MM-dd'); from_unixtime(i, 'yyyyMMdd'); unix_timestamp(ts)
unix_timestamp(ds, 'yyyy/MM/dd'); dt + interval '1' day
"""


def everyday_cases():
    known = {case.text: case for case in differential.CASES}
    return [known[text] for line in EVERYDAY.strip().splitlines() for text in line.split("; ")]


def outcomes(ws, cases):
    engine = ws.engine(writing=True)
    with engine.session():
        on_clusters.fill(engine)
        return on_clusters.outcomes(engine, differential.recorded(), cases)


@pytest.mark.essential
@pytest.mark.only(*OTHERS)
def test_everyday_expressions_give_hives_answer(blank):
    found = outcomes(blank, everyday_cases())
    assert {case.text: result for case, result in found.items() if result != "same"} == {}


@pytest.mark.only(*OTHERS)
def test_each_case_gives_hives_answer_or_is_refused(blank):
    """With -s, it prints the counts for docs/hiveql.md."""
    found = outcomes(blank, differential.CASES)
    wrong = [f"{case.text}: {result}" for case, result in found.items() if result not in on_clusters.ACCEPTED]
    assert not wrong, "\n".join(wrong)
    counts = Counter(result for case, result in found.items() if case.mark != "!")
    print(blank.server.name, dict(counts))
    assert counts["refused"] < counts.total() / 5


@pytest.mark.only(*OTHERS)
def test_a_task_publishes_hives_answers(blank):
    create, fill = ANSWERS["setup"]
    blank.keep_only()
    blank.write("tables/own.sql", f"{create}; create table answers (id int, answer string) stored as orc")
    blank.ready().sql(fill, write=True)
    unknown = (
        "percentile_approx",
        *["printf", "from_utc_timestamp"] * (blank.server.engine == "presto"),
    )
    cases = dict(enumerate(ANSWERS["cases"]))
    for name in unknown:
        (number,) = (number for number, case in cases.items() if f"{name}(" in case["sql"])
        with pytest.raises(InputError, match=rf"line 1, column \d+: {name}\(\).* set dialect = "):
            blank.engine().render(parse_user_query(cases.pop(number)["sql"], "case"))
    selects = [f"select {n} as id, answer from ({case['sql']}) c{n}" for n, case in cases.items()]
    blank.write("tasks/answers/task.toml", 'kind = "partition"\ntarget = "answers"')
    blank.write("tasks/answers/select.sql", "\nunion all\n".join(selects))
    blank.run("answers")
    assert blank.rows("answers") == bag((number, case["answer"]) for number, case in cases.items())


@pytest.mark.only("spark")
def test_spark_runs_a_users_functions_but_not_its_own(own):
    own.load_rows("own.plain", [{"id": 7, "note": "ab"}, {"id": 9, "note": "ab"}])
    classes = {"backwards": "UDFReverse", "gather": "generic.GenericUDAFCollectSet"}
    for name, java in classes.items():
        own.admin(f"create or replace function own.{name} as 'org.apache.hadoop.hive.ql.udf.{java}'")
    sql = "select own.backwards(note) as a, size(own.gather(id)) / 4 as b from own.plain "
    sql += "group by own.backwards(note)"
    assert own.sql(sql).to_pylist() == [{"a": "ba", "b": 0.5}]
    with pytest.raises(InputError, match=r"typeof\(\)"):
        own.sql("select typeof(id) from own.plain")


@pytest.mark.only("trino")
def test_trino_answers_in_the_connections_zone(blank):
    ws = blank.through("east", timezone="Asia/Shanghai")
    sql = "select from_unixtime(0) as a, unix_timestamp('1970-01-01 08:00:01') as b"
    assert ws.sql(sql).to_pylist() == [{"a": "1970-01-01 08:00:00", "b": 1}]


@pytest.mark.only("presto")
def test_presto_copies_no_time_that_it_may_have_cut(blank):
    ws = blank.keep_only()
    ws.write(
        "tables/own.sql",
        "create table own.times (at timestamp) partitioned by (dt string) stored as textfile",
    )
    rows = [{"at": datetime(2021, 3, 1, 0, 0, 0, 123_000), "dt": day} for day in ("a", "b")]
    ws.ready().load_rows("own.times", rows)
    theirs = ws.server.folder / "warehouse/own/times/dt=a/000000_0"
    theirs.write_text("2021-03-01 00:00:00.123456\n")
    later = datetime(2022, 1, 1)
    ws.undo(ws.load_rows("own.times", [{"at": later, "dt": "b"}]).id)
    assert "millisecond_tables" in refusal(ws.load_rows, "own.times", [{"at": later, "dt": "a"}]).message
    assert theirs.read_text() == "2021-03-01 00:00:00.123456\n"
    ws.through("vouched", millisecond_tables=["own.*"]).load_rows("own.times", [{"at": later, "dt": "a"}])
    assert ws.rows("own.times") == bag([(later, "a"), (rows[1]["at"], "b")])
