"""Sub-partitions and hours, on engines that store partitions as folders."""

import pytest

from tests.engines.support import CLUSTERS
from tests.runs import shapes


@pytest.mark.only(*CLUSTERS)
def test_a_vanished_sub_partition_is_dropped_and_an_undo_restores_it(blank):
    # Trino and Presto refuse a partition value that is not ASCII.
    is_ascii_only = blank.server.engine in ("trino", "presto")
    shapes.replace_and_restore_branches(blank, "e 1" if is_ascii_only else "东")


@pytest.mark.only(*CLUSTERS)
def test_an_hour_in_an_integer_column_is_rebuilt_with_its_day(blank):
    shapes.rebuild_one_hour_and_its_day(blank, "number")
