"""Compare the embedded engine's results with those of a running Hive."""

import os
import shutil

import pytest

from tests.sql.hiveql import differential
from tests.support import Bench


@pytest.mark.only("hive2")
def test_hive_and_the_embedded_engine_agree(blank, empty_folder, tmp_path):
    """SQLKIT_RECORD=1 keeps Hive's answers for tests/sql/hiveql."""
    ws = Bench(shutil.copytree(empty_folder, tmp_path / "embedded"))
    hive, embedded = blank.engine(writing=True), ws.engine()
    with hive.session(), embedded.session():
        differential.fill(hive)
        differential.fill(embedded)
        answers = differential.query_hive(hive, differential.CASES)
        if os.environ.get("SQLKIT_RECORD"):
            differential.record(answers)
        assert differential.mismatches(embedded, answers) == {}
    # <=> is rewritten, since Hive's optimizer gets it wrong; so it never gives NULL, as Hive's own can.
    changed = differential.changed_by_sqlkit(blank.sql, answers)
    assert list(changed) == ["n <=> 1"], "\n".join(f"{case}: {found}" for case, found in changed.items())
