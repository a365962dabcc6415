"""A value whose result on Hive is unknown stops the query, in any part of the SELECT."""

import pytest

from sqlkit.errors import Error

ROWS = "(select explode(array('2019-07-25', '25-07-2019')) as s) t"


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("to_date(s)", "not known for this text as a date: 25-07-2019"),
        ("rank() over (order by to_date(s))", "not known for this text as a date: 25-07-2019"),
        ("count(*) over (partition by year(s))", "not known for this text as a date: 25-07-2019"),
        ("coalesce(assert_true(s like '2019%'), 1)", r"assert_true\(\) failed"),
        ("if(assert_true(s like '2019%') is null, 1, 0)", r"assert_true\(\) failed"),
    ],
)
def test_only_the_offending_row_raises_an_error(ws, expression, message):
    assert ws.sql(f"select {expression} from {ROWS} where s = '2019-07-25'").num_rows == 1
    with pytest.raises(Error, match=rf"{message}\.?$"):
        ws.sql(f"select {expression} from {ROWS}")
