from collections import Counter

import pytest


@pytest.fixture(scope="session")
def baselines(tmp_path_factory):
    return tmp_path_factory.mktemp("baselines")


def pytest_terminal_summary(terminalreporter):
    """Print the figures that the documentation of runs quotes."""
    counts_by_test = {}
    for report in terminalreporter.getreports("passed"):
        for left in (value for name, value in report.user_properties if name == "left"):
            counts_by_test.setdefault(report.head_line.partition("[")[0], Counter())[left] += 1
    for test, counts in counts_by_test.items():
        summary = ", ".join(f"{number} {left}" for left, number in sorted(counts.items()))
        terminalreporter.line(f"{test}: {counts.total()} cases left these rows: {summary}")
