import shutil
from datetime import timedelta

import pytest

from sqlkit.runs import records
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


@pytest.mark.large
def test_other_runs_do_not_move_the_tour(ws, monkeypatch):
    def deliver(day, name):
        row = f"o1,100,1,{day} 10:00:00,{day}"
        ws.write(name, f"order_id,order_amount,is_pay,update_time,dt\n{row}\n")
        return ws.load(tour.TABLE, ws.root / name)

    ws.run(tour.TASK, tour.DAY)
    delivery = deliver(tour.DAY, tour.CORRECTED_FILE)
    deliver("2021-03-01", "march.csv")
    assert ws.run(tour.TASK, "2021-03-01").added == 1
    assert current_tour(ws) == tour.Tour("preview", delivery)
    published = ws.run(tour.TASK, tour.DAY)
    ws.run(tour.TASK, tour.DAY, dry_run=True)
    deliver(tour.DAY, tour.CORRECTED_FILE)
    assert current_tour(ws) == tour.Tour("undo", delivery, published)
    monkeypatch.setattr(records, "now", lambda: published.expires + timedelta(1))
    assert current_tour(ws) is None
