import pytest

from sqlkit import Error
from sqlkit.sql.periods import Period


@pytest.mark.parametrize(
    ("pattern", "first", "last", "periods"),
    [
        ("yyyyMMdd", "2020-02-28", "2020/3/1", ["20200228", "20200229", "20200301"]),
        ("yyyy-MM-dd", "20190726", "20190726", ["2019-07-26"]),
        ("yyyy-MM", "201912", "2020-01", ["2019-12", "2020-01"]),
        ("yyyy", 1990, "1992", ["1990", "1991", "1992"]),
        ("yyyyMMddHH", "2020-02-29 23:00", 2020030100, ["2020022923", "2020030100"]),
        ("yyyy-MM-dd HH", "2020022922", "20200229", ["2020-02-29 22", "2020-02-29 23"]),
        ("yyyy-MM-dd-HH", "2020-03-11", "2020-03-11T1", ["2020-03-11-00", "2020-03-11-01"]),
    ],
)
def test_a_range_includes_both_ends(pattern, first, last, periods):
    assert Period(pattern).between(first, last) == periods


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("20190727", "20190726", "after its end"),
        ("10000101", "99991231", "limit"),
        ("01/02/2019", "", "not a day"),
    ],
)
def test_a_bad_range_is_refused(first, last, message):
    with pytest.raises(Error, match=message):
        Period("yyyyMMdd").between(first, last)


@pytest.mark.parametrize("text", ["2020-03-11", "202003111", "2020031124", "2020-03-11 10:30", "2020023001"])
def test_only_a_whole_hour_is_an_hour(text):
    for pattern in ("yyyyMMddHH", "yyyy-MM-ddHH"):
        with pytest.raises(Error, match="not an hour"):
            Period(pattern).start_time(text)
