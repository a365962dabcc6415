import pytest

from sqlkit.sql.scripts.hive_settings import without_secrets
from sqlkit.ui.tasks.data import describe_states, matches, runs_of, sql_texts, usual_seconds
from tests.support import ORDERS, line


def test_runs_inside_a_backfill_count_and_previews_take_no_part_in_the_usual_time(ws):
    ws.load_rows(ORDERS, [line("o1", 10, "2021-08-01"), line("o2", 10, "2021-08-02")])
    task = ws.task("sale_daycount")
    assert (runs_of(ws, task), usual_seconds([])) == ([], None)
    backfill = ws.backfill(task.name, ["2021-08-01"])
    preview = ws.run(task.name, "2021-08-02", dry_run=True)
    newest, part = runs_of(ws, task)
    assert (newest.id, part.part_of) == (preview.id, backfill.id)
    assert usual_seconds([newest, part]) == part.seconds


@pytest.mark.parametrize(
    ("search", "found"),
    [("", True), ("ROLLUP  dws_sale", True), ("dwb_shop", True), ("rollup zipper", False)],
)
def test_every_word_must_match(ws, search, found):
    assert matches(ws.task("sale_daycount"), search) == found


def test_states_in_words():
    counts = [{"failed": 1, "stale": 1200, "done": 3}, {"done": 3}, {}]
    assert list(map(describe_states, counts)) == ["1 failed, 1,200 stale", "Done", "No partitions"]


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("SET fs.s3a.secret.key = a;b;\r\nselect 1;", "SET fs.s3a.secret.key =***;\r\nselect 1;"),
        ("set fs.oss.accessKeyId=LTAI", "set fs.oss.accessKeyId=***"),
        ("set hivevar:db_password='x'; -- prod", "set hivevar:db_password=***"),
        ("set mapreduce.job.queuename=etl;", "set mapreduce.job.queuename=etl;"),
    ],
)
def test_secrets_in_settings(script, shown):
    assert without_secrets(script) == shown


def test_a_scripts_text_has_no_secret(ws):
    ws.write("tables/t.sql", "create table t (id int)")
    ws.write("tasks/t/task.toml", 'kind = "script"\ntarget = "t"')
    ws.write("tasks/t/script.sql", "set fs.s3a.secret.key=hunter2;\ninsert overwrite table t select 1")
    assert sql_texts(ws.task("t")) == {
        "tasks/t/script.sql": "set fs.s3a.secret.key=***;\ninsert overwrite table t select 1"
    }
