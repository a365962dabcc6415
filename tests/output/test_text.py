import pytest

from sqlkit.output.text import format_percent, join_names, join_with_and, pluralize


@pytest.mark.parametrize(
    ("names", "limited", "with_and"),
    [
        ("", "", ""),
        ("a", "a", "a"),
        ("ab", "a, b", "a and b"),
        ("abcd", "a, b and 2 more", "a, b, c and d"),
        ("abcde", "a, b and 3 more", "a, b, c and 2 more"),
    ],
)
def test_lists_of_names(names, limited, with_and):
    assert (join_names(list(names), 2), join_with_and(list(names))) == (limited, with_and)


def test_counts_and_shares():
    assert [pluralize(count, "row") for count in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert list(map(format_percent, (0, 0.0001, 0.5, 0.9999, 1))) == ["0%", "<0.1%", "50%", ">99.9%", "100%"]
