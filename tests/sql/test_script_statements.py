"""Parse scripts. No engine is needed."""

import pytest

from sqlkit.errors import InputError
from sqlkit.interpreter import read_script
from sqlkit.sql.scripts.statements import PartitionTerm


def statements(text, **values):
    return [statement for _, statement in read_script(text).parse(values)]


def test_parameters_are_those_that_the_script_neither_sets_nor_comments_out():
    script = read_script(
        """-- Visits.
        -- param day: day(yyyyMMdd) = 20190725
        set hivevar:t=visits; set top=${N};
        select '${day}', '-- ${quoted}' from ${t} /* ${no} */ limit ${hiveconf:top}; -- ${never}
        select 'it is not closed ${last}"""
    )
    assert script.parameter_names == ["n", "day", "quoted", "last"]
    assert (script.description, script.parameters["day"].default) == ("Visits.", "20190725")


def test_only_a_semicolon_outside_quotes_and_comments_ends_a_statement():
    text = "\ufeff;; select ';', \"\\\";\", `;` -- it's; \r\n from t /* ; */;\r\n"
    text += "\n  USE\u00a0`Db`; select * from t;-- end"
    parsed = read_script(text).parse({})
    assert [(source.line, source.column) for source, _ in parsed] == [(1, 4), (4, 3), (4, 13)]
    assert parsed[-1][1].query.sql("hive") == "SELECT * FROM db.t"


def test_a_given_value_is_never_read_as_sql():
    value = "x'); drop table t; --"
    text = "set hivevar:v='${p}'; alter table t drop partition (a=${v}, b>${n}, c='${p}!')"
    assert statements(text, p=value, n=-1)[-1].specs == [
        [PartitionTerm("a", value), PartitionTerm("b", "-1", ">"), PartitionTerm("c", f"{value}!")]
    ]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("select 1;\nselect \u2018a\u2019", (2, 8), "curly quote"),
        ("select 'a\u2019 from t", (1, 10), "curly quote"),
        ("select '\u201cfine\u201d', \u201cb\u201d", (1, 18), "curly quote"),
        ("select a\uff0cb", (1, 9), "fullwidth comma"),
        ("select\u200b 1", (1, 7), "zero width space"),
        ("select 1; select 'a", (1, 18), "quote is never closed"),
        ("select 1 /* a", (1, 10), "comment is never closed"),
        ("use a;  select 1 from from", (1, 23), "near 'from'"),
        ("use a;\n\nexplain select 1,\n 2 from from", (4, 9), "near 'from'"),
        ("use a\nselect 1", (2, 1), "is a ; missing"),
        ("use a; drop table t select 1", (1, 21), "is a ; missing"),
        ("truncate t", (1, 1), "write TRUNCATE TABLE"),
        ("set x=5; select ${x}", (1, 10), "No value was given"),
        ("load data inpath 'a' into t", (1, 22), "expected INTO TABLE"),
        ("alter table t concatenate", (1, 15), "can only ADD COLUMNS"),
        ("describe database a", (1, 10), "DESCRIBE takes a table"),
        ("drop table ${t}", (1, 12), "cannot name a table"),
        (" update t set a = 1", (1, 2), "starts no statement"),
        ("create temporary function f 'a.B'", (1, 29), "expected AS"),
        ("create table t (a int not null)", (1, 1), "no NOT NULL"),
        ("create or replace table t (a int)", (1, 1), "OR REPLACE"),
        ("create table t (a int) skewed by (a) on (1)", (1, 1), "not supported"),
        ("insert overwrite local directory '/x' select 1", (1, 1), "no SQL writes a file"),
        ("insert into t partition (a=1+1) select 1", (1, 1), "must be a constant"),
        ("from t insert into t select 1 insert into u select 1", (1, 1), "read and written"),
        ("select * from read_csv('a')", (1, 1), "no function"),
        ("select * from a.b.c", (1, 19), "too many parts"),
        ("select " + "(" * 61 + "1" + ")" * 61, (1, 68), "nested too deeply"),
        ("select 1;" * 1001, (1, 9001), "1,000 statements"),
        ("set hivevar:a=aaaaaaaaaa;" + "set hivevar:a=${a}${a}${a}${a};" * 20, (1, 274), "longer than"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_error_has_its_line_and_column(text, place, message):
    with pytest.raises(InputError, match=message) as caught:
        statements(text)
    assert (caught.value.line, caught.value.column) == place
    assert str(caught.value) == f"The SQL, line {place[0]}, column {place[1]}: {caught.value.message}"
