"""A partition's version must change whenever its rows may have changed."""

import os
import shutil
import time

import pytest

from tests.engines.support import DAILY, PLAIN, notes


@pytest.mark.only("hive")
@pytest.mark.parametrize(("name", "folder", "label"), [(DAILY, "daily/dt=a", "a"), (PLAIN, "plain", "")])
def test_hive_sees_files_that_its_metastore_never_hears_of(own, name, folder, label):
    own.load_rows(name, notes((1, "a"), (2, "b")))

    def stamp():
        return own.engine().partition_versions(own.project().table(name))[label]

    first = stamp()
    assert stamp() == first
    [file] = (own.server.folder / "warehouse/own.db" / folder).glob("[!._]*")
    copy = shutil.copy(file, file.with_name("copy"))
    assert stamp() != first
    # As if it were replaced a minute later by another of its size.
    copy.unlink()
    os.utime(file, (time.time() + 60,) * 2)
    assert stamp() != first
