import pytest

from sqlkit.errors import Error
from sqlkit.masking import MASK
from sqlkit.project.access import User
from tests.masking.people import DIGITS, SECRET, leaks

TABLE = (
    "create table own.people (id int, phone string, pay bigint, tags map<string, string>) "
    "partitioned by (dt string) stored as orc tblproperties ('sqlkit.sensitive.columns' = 'phone,pay,tags')"
)


@pytest.fixture
def people(blank):
    blank.keep_only()
    blank.write("tables/own.sql", TABLE)
    ws = blank.ready()
    secrets = {"phone": SECRET, "pay": int(DIGITS), "tags": [("a", SECRET)]}
    ws.load_rows("own.people", [{"id": 1, **secrets, "dt": "a"}, {"id": 2, "dt": "a"}])
    return ws


def test_a_viewer_reads_masks_through_tables_and_views(people):
    people.sql("create view own.lines as select id, upper(phone) as line from own.people", write=True)
    viewer = people.for_user(User(None, read_only=True))

    def rows(sql):
        return sorted(tuple(row.values()) for row in viewer.sql(sql).to_pylist())

    assert rows("select * from own.people") == [(1, MASK, MASK, MASK, "a"), (2, None, None, None, "a")]
    assert rows("select p.id, concat(p.phone, '!') from own.people p where dt = 'a'")[0] == (1, f"{MASK}!")
    assert rows(f"select id from own.people where phone = '{SECRET}'") == []
    assert rows("select * from own.lines") == [(1, MASK), (2, None)]


@pytest.mark.only("hive", "spark", "trino", "presto")
def test_the_rows_that_a_load_sends_are_not_recorded(people):
    sent = [
        each.sql for each in people.ledger.statements(people.runs()[0].id) if "base64" in each.sql.lower()
    ]
    assert sent and all(MASK in sql for sql in sent)


@pytest.mark.only("trino", "presto")
def test_an_engines_error_names_no_value(people):
    people.write("tables/odd.sql", "create table own.odd (id int) stored as orc")
    people.setup()
    people.write("tasks/odd/task.toml", 'kind = "partition"\ntarget = "own.odd"\ndialect = "trino"')
    people.write("tasks/odd/select.sql", "select id from own.people where cast(phone as date) is null")
    with pytest.raises(Error, match="INVALID_CAST_ARGUMENT") as caught:
        people.run("odd")
    assert MASK in str(caught.value) and not leaks(caught.value)


@pytest.mark.only("spark")
def test_a_column_that_only_the_metastore_marks_stays_out_of_errors(own):
    own.admin(
        "create table own.theirs (id int, pay int) stored as orc "
        "tblproperties ('sqlkit.sensitive.columns' = 'pay')",
        f"insert into own.theirs values (1, {DIGITS})",
    )
    own.write("tasks/copy/task.toml", 'kind = "partition"\ntarget = "own.plain"')
    # Spark refuses a year before 1583, and its error quotes the value.
    failing = "select id, cast(date_add(concat('1000-01-01 ', pay), 1) as string) as note from own.theirs"
    own.write("tasks/copy/select.sql", failing)
    for attempt in (
        lambda: own.load_text("own.theirs", f"id,pay\n1,{SECRET}\n"),
        lambda: own.sql(f"insert into own.plain {failing}", write=True),
        lambda: own.run("copy"),
    ):
        with pytest.raises(Error) as caught:
            attempt()
        assert MASK in str(caught.value) and not leaks(caught.value)
    assert len(own.runs()) == 3 and not leaks(own.runs())
