"""The script reader that the interpreter, the importer and `validate` share."""

import re
from itertools import product

import pytest
from sqlglot.errors import TokenError

from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import SQLGLOT_COMMENT, parse_script, tokenize
from sqlkit.sql.parsing.script_reader import Variables, read_statements, split_script


@pytest.mark.parametrize(
    ("setting", "name", "as_hive", "lenient"),
    [
        ("hivevar:x", "x", "5", "5"),
        ("HiveVar:x", "hivevar:x", "5", "5"),
        ("hivevar:a-b", "a-b", "5", "5"),
        ("x", "hiveconf:x", "5", "5"),
        ("x", "x", "${x}", "5"),
        ("hiveconf:x", "x", "${x}", "5"),
        ("x", "hivevar:x", "${hivevar:x}", "${hivevar:x}"),
    ],
)
def test_only_the_lenient_reader_finds_a_setting_by_its_bare_name(setting, name, as_hive, lenient):
    text = f"set {setting} = 5 -- five\n; select '${{{name}}}'"
    for variables, value in ((None, as_hive), (Variables(text, lenient=True), lenient)):
        _, select = read_statements(text, "job.sql", variables=variables)
        assert select.text == f"select '{value}'"


def test_a_statement_keeps_its_place_and_its_comments():
    _, select = split_script("use a;\n\n-- why\n  select 1, -- one\n  'x  y' ;", "job.sql")
    assert (select.line, select.column, select.code) == (4, 3, "select 1, 'x  y'")
    assert select.padded_text == "\n\n-- why\n  select 1, -- one\n  'x  y'"


def test_pasted_punctuation_is_refused_only_in_a_script_that_will_run():
    text = "set mapred.job.name=日报（每日）"
    assert split_script(text, "job.sql", "quotes")[0].setting.value == "日报（每日）"
    with pytest.raises(InputError, match="fullwidth left parenthesis"):
        split_script(text, "job.sql", "all")


@pytest.mark.parametrize("checks", ["all", "quotes", "none"])
def test_comments_nest(checks):
    comment = "/* off: /* old */ drop table t; it's done */"
    statements = split_script(f"{comment} use a; select {comment} 1; {comment}", "job.sql", checks)
    assert [statement.code for statement in statements] == ["use a", "select 1"]


def test_a_comment_ends_where_sqlglot_ends_it():
    for pieces in product(["/*", "*/", "*", "/", "x"], repeat=5):
        text = f"/*{''.join(pieces)}*/ y"
        match = re.match(SQLGLOT_COMMENT, text)
        if match:
            assert tokenize(f"{match[0]} y", "hive")[0].start == match.end() + 1, text
        else:
            with pytest.raises(TokenError):
                tokenize(text, "hive")


def test_an_inner_comment_may_stay_open_only_where_sqlglot_does_not_read_it():
    text = "select 1;\n/* reads landing/*.csv */ select 2"
    assert [statement.code for statement in split_script(text, "job.sql")] == ["select 1", "select 2"]
    for read in (lambda: split_script(text, "job.sql", "quotes"), lambda: parse_script(text, "job.sql")):
        with pytest.raises(InputError, match="line 2, column 1: this comment is never closed"):
            read()
