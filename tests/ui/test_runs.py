import pytest

from sqlkit.tasks import read_tasks
from sqlkit.ui.runs.data import filter_names, run_to_resume, runs_for
from tests.runs.backfills import support as chain
from tests.runs.backfills.support import CLEAN, DAYS, MONTHLY, RAW
from tests.support import refusal


def test_a_task_and_its_table_list_what_another_tasks_backfill_wrote(ws):
    backfill = chain.define(ws).run("clean", start=DAYS[0], end=DAYS[2], downstream=True)
    _, monthly = (part.run.id for part in ws.report(backfill.id).parts)
    direct_run = ws.run("monthly", "2021-02")
    tasks = list(read_tasks(ws.project()).values())

    def listed(name):
        return [run.id for run in runs_for(ws, name, tasks, 10)]

    assert listed("monthly") == listed(MONTHLY) == [direct_run.id, monthly]
    assert listed("clean") == listed(CLEAN) == [backfill.id]
    assert [ws.ledger.get(run).action for run in listed(RAW)] == ["load"]
    assert {"clean", "monthly", CLEAN, MONTHLY, RAW} <= set(filter_names(tasks, ws.runs()))


@pytest.mark.large
def test_a_backfill_that_stopped_is_offered_for_resuming_until_a_later_one_ends(ws):
    chain.correct(chain.define(ws), DAYS[1], -1)
    stopped = refusal(ws.run, "clean", start=DAYS[0], end=DAYS[2], downstream=True)
    task = read_tasks(ws.project())["clean"]
    chain.correct(ws, DAYS[1], 1)
    ws.run("clean", DAYS[1], dry_run=True)
    assert run_to_resume(ws, task).id == stopped.id
    ws.run("clean", start=DAYS[0], end=DAYS[2])
    assert run_to_resume(ws, task) is None
