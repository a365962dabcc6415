"""The embedded engine's SELECTs beside a running Hive's."""

import os

import pytest

from tests.hiveql import differential


@pytest.mark.only("hive2")
def test_hive_and_the_embedded_engine_agree(blank, ws):
    """SQLKIT_RECORD=1 keeps Hive's answers for tests/hiveql."""
    hive, embedded = blank.engine(writing=True), ws.engine()
    with hive.hold(), embedded.hold():
        differential.fill(hive)
        differential.fill(embedded)
        answers = differential.ask_hive(hive, differential.CASES)
        if os.environ.get("SQLKIT_RECORD"):
            differential.record(answers)
        assert differential.faults(embedded, answers) == {}
