from collections import Counter

import pytest


@pytest.fixture(scope="session")
def rehearsals(tmp_path_factory):
    return tmp_path_factory.mktemp("rehearsals")


def pytest_terminal_summary(terminalreporter):
    """The figures of docs/runs.md."""
    tally = {}
    for report in terminalreporter.getreports("passed"):
        for left in (value for name, value in report.user_properties if name == "left"):
            tally.setdefault(report.head_line.partition("[")[0], Counter())[left] += 1
    for test, counts in tally.items():
        told = ", ".join(f"{number} {left}" for left, number in sorted(counts.items()))
        terminalreporter.line(f"{test}: {counts.total()} cases left these rows: {told}")
