"""The script reader that the interpreter, the importer and `validate` share."""

import pytest

from sqlkit.errors import InputError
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
