"""The invariants that must hold after any injected fault."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from sqlkit.project.locks import acquire_all, file_lock
from sqlkit.sql import build
from sqlkit.tasks import defined_tables
from tests.runs.crashes.child_process import run_in_child
from tests.runs.crashes.scenarios import MADE, SCENARIOS, Scenario, build_workspace
from tests.support import Bench


def contents(ws):
    """Return the rows of each table's partitions, and the bytes of each landing file."""
    actual, engine = {}, ws.engine()
    if ws.sql("show tables in own like 'made'").num_rows:
        actual[MADE, "exists"] = sorted(map(repr, ws.sql(f"select * from {MADE}").to_pylist()))
    with engine.session():
        for table in (t for t in defined_tables(ws.project()) if not t.external and t.name != MADE):
            for row in ws.read(build.select(build.columns(table.names), table.name), engine).to_pylist():
                place = (table.name, "/".join(row[name] for name in table.partition_by))
                actual[place] = sorted([*actual.get(place, []), repr(row)])
    files = (path for path in ws.root.glob("landing/**/*") if path.is_file())
    return actual | {(path.relative_to(ws.root).as_posix(), ""): path.read_bytes() for path in files}


@dataclass(frozen=True)
class Baseline:
    """The rows before and after a scenario, and its moments, when no fault is injected."""

    scenario: Scenario
    folder: Path
    old: dict
    new: dict
    moments: list[str]
    earlier: set[int]
    """The runs that had ended before it."""

    def copy(self, root):
        shutil.rmtree(root, ignore_errors=True)
        return shutil.copytree(self.folder, root)

    def check(self, root):
        """Assert the invariants. Return whether the work left old rows, new rows, or some of each."""
        ws = Bench(root)
        runs = [run for run in ws.runs() if run.id not in self.earlier and run.state != "preview"]
        assert ws.ledger.unfinished() == []
        require_unlocked(root)
        actual = contents(ws)
        for place in actual.keys() | self.old.keys() | self.new.keys():
            assert actual.get(place) in (self.old.get(place), self.new.get(place)), place
        self._check_ledger(ws, runs, actual)

        if runs and runs[0].can_resume:
            ws.resume(runs[0].id)
        elif actual != self.new:
            self.scenario.act(ws)
        assert contents(ws) == self.new
        if self.scenario.rerun:
            assert not self.scenario.rerun(ws).write_order
            assert contents(ws) == self.new
        while self.scenario.undoable and any(
            run.is_in_effect and run.id not in self.earlier for run in ws.runs()
        ):
            ws.undo()
        if self.scenario.undoable:
            assert contents(ws) == self.old
            _require_cleaned_up(ws)
        ws.ledger.close()
        return "old" if actual == self.old else "new" if actual == self.new else "some of each"

    def _check_ledger(self, ws, runs, actual):
        changing = {place for place in {*self.old, *self.new} if self.old.get(place) != self.new.get(place)}
        written = {place for place in changing if actual.get(place) == self.new.get(place)}
        recorded = set()
        for run in [*runs, *(part for parent in runs for part in ws.ledger.parts(parent.id))]:
            assert "A bug in sqlkit" not in run.message
            steps, outcomes = ws.ledger.steps(run.id), ws.outcomes(run)
            assert not {step.state for step in steps} & {"staged", "publishing", "disturbed"}, run
            published = [step for step in steps if step.state == "published"]
            recorded |= {(file.path, "") for step in published for file in step.files}
            for change in (change for step in published for change in step.changes):
                recorded |= {
                    place for place in changing if place[0] == change.name and _covers(change, place)
                }
            if not run.is_parent:
                assert bool(run.write_order) == bool(published) == ("changed" in outcomes.values()), run
            if run.action == "run" and ws.task(run.name).by_date:
                _check_dates(ws, run, changing, written)
            elif run.action == "run":
                assert len(outcomes) == run.total, (run, outcomes)
                for label in (label for label in outcomes if (run.target, label) in changing):
                    assert (outcomes[label] == "changed") == ((run.target, label) in written), (run, label)
        if not any(place[1] == "exists" for place in changing):
            assert recorded == written
            assert not (runs and runs[0].ok) or written == changing


def _check_dates(ws, run, changing, written):
    """A replay's outcomes are dates. It writes all its tables and checkpoints, or none of them."""
    outcomes, states = ws.outcomes(run), {row["partition"]: row["state"] for row in ws.status(run.name)}
    requested = run.partitions(ws.task(run.name).period)
    assert written in (set(), changing), run
    assert outcomes.keys() >= set(requested), (run, outcomes)
    if written:
        assert (outcomes, set(states.values())) == (dict.fromkeys(states, "changed"), {"done"}), run
    else:
        assert {"changed", "done"}.isdisjoint({*outcomes.values(), *states.values()}), (run, states)


def _covers(change, place):
    return change.slice.partitions is None or (place[1],) in change.slice.partitions


def require_unlocked(root):
    with ExitStack() as held:
        locks = [file_lock(path.parents[1], unquote(path.name)) for path in root.glob(".sqlkit/**/locks/*")]
        assert acquire_all(held, locks, 10) is None


def _require_cleaned_up(ws):
    runs = [run for run in ws.runs_and_parts() if run.expires or run.active or run.state == "unknown"]
    needed = {name for run in runs for step in ws.ledger.steps(run.id) for name in step.kept_tables}
    assert set(ws.engine().work_tables()) <= needed
    assert {path.name for path in ws.root.glob(".sqlkit/kept/*")} <= {str(run.id) for run in runs}


@cache
def _base_workspace(folder):
    build_workspace(folder / "stage").ledger.close()
    return folder / "stage"


@cache
def record_baseline(name, folder):
    scenario, ws = SCENARIOS[name], Bench(shutil.copytree(_base_workspace(folder), folder / name))
    if scenario.prepare:
        scenario.prepare(ws)
    old, earlier = contents(ws), {run.id for run in ws.runs() if run.state != "preview"}
    ws.ledger.close()
    result = run_in_child(done := shutil.copytree(ws.root, folder / f"{name}-done"), scenario)
    new = contents(Bench(done))
    assert (result.error, old != new) == ("", True)
    return Baseline(scenario, ws.root, old, new, result.moments, earlier)
