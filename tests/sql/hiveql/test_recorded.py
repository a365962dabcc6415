"""DuckDB returns Hive's recorded result, or refuses the query. tests/engines compares with a real Hive."""

import re
from pathlib import Path

import pytest

from sqlkit.sql.hiveql import function_names
from tests.sql.hiveql import differential

_SHARDS = 4


@pytest.mark.large
@pytest.mark.parametrize("share", range(_SHARDS))
def test_no_answer_differs(ws, share):
    engine = ws.engine()
    with engine.session():
        differential.fill(engine)
        assert (
            differential.mismatches(engine, differential.recorded(), differential.CASES[share::_SHARDS]) == {}
        )


def test_each_function_that_runs_was_compared_and_is_in_the_manual():
    answered = " ".join(case.text.lower() for case in differential.CASES if case.mark != "!")
    assert set(function_names()) - set(re.findall(r"\w+", answered)) == set()
    manual = (Path(__file__).parents[3] / "docs/hiveql.md").read_text(encoding="utf-8")
    listed = manual.partition("## Functions")[2].partition("\n## ")[0]
    rows = " ".join(line for line in listed.splitlines() if line.startswith("|"))
    assert sorted(re.findall(r"`(\w+)`", rows)) == function_names()
    assert f"{len(differential.CASES):,} cases" in manual
