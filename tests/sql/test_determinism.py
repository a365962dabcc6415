import pytest
from sqlglot import parse_one

from sqlkit.errors import InputError
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.parsing.user_sql import parse_user_query

CLOCK = "current_date CURRENT_TIMESTAMP current_date() NOW() unix_timestamp() to_unix_timestamp() curdate()"
RANDOM = "rand() rand(7) random() randn() uuid() shuffle(a) `rand`() monotonically_increasing_id()"


@pytest.mark.parametrize(
    "part",
    [
        *(f"where concat({call}) > a" for call in [*CLOCK.split(), *RANDOM.split()]),
        "where reflect('java.lang.Math', 'random') > 0",
        "where a > cast('Now' as timestamp)",
        "tablesample (bucket 1 out of 3 on rand())",
        "tablesample (10 percent)",
        "where a in (select a from u order by rand() limit 1)",
    ],
)
def test_clock_and_random_functions_are_refused_at_their_line(part):
    text = f"select a\nfrom t\n{part}"
    file = parse_sql_file(text, "select.sql")
    with pytest.raises(InputError, match=r"^select\.sql"):
        file.require_deterministic()
    for parse in (parse_query, parse_user_query):
        assert [line for line, _ in find_nondeterminism(parse(text, "select.sql"), text)] == [3]


@pytest.mark.parametrize("call", ["now()", "current_timestamp", "localtimestamp", "random(5)", "uuid()"])
def test_they_are_found_in_trinos_dialect_too(call):
    text = f"select '\\', {call} from t"
    assert len(list(find_nondeterminism(parse_one(text, "trino"), text, "trino"))) == 1


def test_similar_names_strings_and_comments_are_allowed():
    text = """select unix_timestamp(a), 'now()', `current_date`, t.uuid, rand, 'today' -- now()
        from t tablesample (bucket 1 out of 3 on id)"""
    assert list(find_nondeterminism(parse_sql_file(text, "select.sql").query, text)) == []
