import shutil

import pytest

from sqlkit.starter import tour
from sqlkit.starter.tour import current_tour
from tests.support import Bench


@pytest.mark.large
def test_the_tour_follows_the_runs(demo, tmp_path, monkeypatch):
    ws = Bench(shutil.copytree(demo.root, tmp_path / "demo"))
    assert current_tour(ws).step == "deliver"
    delivery = ws.load(tour.TABLE, ws.root / tour.CORRECTED_FILE)
    assert (current_tour(ws).step, delivery.added, delivery.changed, delivery.removed) == (
        "preview",
        20,
        0,
        0,
    )
    ws.discard(ws.run(tour.TASK, tour.DAY, dry_run=True).id)
    assert current_tour(ws).step == "preview"
    preview = ws.run(tour.TASK, tour.DAY, dry_run=True)
    assert current_tour(ws).step == "publish"
    ws.confirm(preview.id)
    assert current_tour(ws).step == "undo"
    ws.undo(preview.id)
    assert current_tour(ws).step == "finished"
    ws.undo(delivery.id)
    assert current_tour(ws).step == "deliver"
    monkeypatch.setattr(tour, "_MAX_RUNS", 20)
    assert current_tour(ws) is None


def test_there_is_no_tour_without_demo_rows_or_on_a_cluster(ws):
    ws.run(tour.TASK, tour.DAY)
    assert current_tour(ws) is None
    ws.write(tour.CORRECTED_FILE, "")
    assert current_tour(ws).step == "deliver"
    ws.write("sqlkit.toml", "[connections.local]\nengine = 'hive'\nhost = '127.0.0.1'")
    assert current_tour(ws) is None
