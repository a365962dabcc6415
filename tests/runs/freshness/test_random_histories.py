"""After any random history of loads, runs, edits and undos, running a done partition changes nothing."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from sqlkit.errors import Error
from sqlkit.runs.records import RunOptions
from sqlkit.tasks import read_tasks
from tests.runs.backfills.shop import BY_DAY, DAYS, open_shop
from tests.runs.backfills.support import task
from tests.support import Bench

ORDER = ("tiers", "ranks", "facts", "buyers", "best", "totals", "sold", "running", "got")
TO_DO = "missing,stale,failed"
TIERS = ["plain", "gold"]
# Each edit is applied or reverted. It changes the DDL, or a file of the task with that target.
EDITS = [
    [("facts/select.sql", "left join", "inner join")],
    [("totals/select.sql", "count(*)", "count(tier)")],
    [("tiers/task.toml", '["tier"]\nuntracked = ["note"]', '["tier", "note"]')],
    [("ranks/task.toml", "inclusive_end = false", "inclusive_end = true")],
    [("buyers/select.sql", "id > 0", "id > 1")],
    [("ddl", "tier string, n bigint)", "tier string, n bigint comment 'Sales')")],
    [("ddl", "sales (id int, sold_at string)", "sales (id int, sold_at string, till int)")],
    [("ddl", "facts (id int, tier string)", "facts (tier string, id int)")],
    [("ddl", "share decimal(9, 2)", "share decimal(9, 1)")],
    [
        ("ddl", "facts (id int, tier string)", "facts (id int, tier string, till int)"),
        ("facts/select.sql", "z.tier from", "z.tier, 1 as till from"),
    ],
]
NOT_BUILT_BY_A_RUN = ("Not built by this task.", "Adopted.", "Before the full extract.")


def open_all(root):
    ws = open_shop(root)
    more = (
        f"create table moves (id int, tier string, made string, moved string) {BY_DAY};\n"
        "create table ranks (id int, tier string, start_date string, end_date string) stored as orc;\n"
        f"create table sold (share decimal(9, 2)) {BY_DAY};\n"
        f"create table running (n bigint) {BY_DAY};\n"
        "create table best (id int) stored as orc;\n"
        "create external table sent (d string, v int) row format serde "
        "'org.apache.hive.hcatalog.data.JsonSerDe' location 'landing/sent';\n"
        f"create table got (v int) {BY_DAY};\n"
    )
    ws.write("tables/shop.sql", (root / "tables/shop.sql").read_text() + more)
    ws.write(
        "tasks/ranks/task.toml",
        'kind = "zipper"\nsource = "moves"\ntarget = "ranks"\nkey = ["id"]\ntracked = ["tier"]\n'
        'created = "made"\nmodified = "moved"\ninclusive_end = false\n',
    )
    task(ws, "sold", "sold", "select id / 3 as share from sales where substr(sold_at, 1, 10) = ${dt}")
    task(
        ws,
        "running",
        "running",
        "select sum(n) as n from (select count(*) as n from sales where dt = ${dt} union all "
        "select n from running where dt = cast(date_sub(${dt}, 1) as string)) t",
    )
    task(ws, "buyers", "buyers", "select id from facts where id > 0", kind="view")
    task(ws, "best", "best", "select max(id) as id from buyers")
    task(ws, "got", "got", "select v from sent where d = ${dt}")
    return ws


class RandomHistory:
    def __init__(self, ws, seed, scratch):
        self.ws, self.rng, self.scratch = ws, random.Random(seed), scratch
        self.names = {name: name for name in sorted(ws.project().task_folders)}
        self.log, self.tried, self.checked = [], set(), 0

    def start(self):
        self.ws.setup()
        for table in ("members", "sales", "moves", "sent"):
            if f"default.{table}" in self.ws.project().tables:
                self.deliver(table, DAYS[:3])
        self.catch_up()

    def catch_up(self):
        """Build what is missing, or soon no partition would be done."""
        self.log_move("catch up")
        for target in (target for target in ORDER if target in self.names):
            rebuild = target in ("tiers", "ranks") and self.rng.random() < 0.5
            with suppress(Error):
                self.ws.run(self.names[target], only=TO_DO, allow_shrink=True, rebuild=rebuild)

    def play(self, steps):
        moves = [self.load, self.run, self.undo, self.catch_up] * 2 + [self.load, self.run]
        moves += [self.preview, self.rename, self.edit, self.write_outside_tasks]
        for _ in range(steps):
            move = self.rng.choice(moves)
            # A move may be refused, and the property must still hold.
            with suppress(Error):
                move()
            self.check()

    def deliver(self, table, days):
        pick = self.rng.choice
        if table == "sent":
            text = "".join(f'{{"d": "{day}", "v": {pick([1, 2])}}}\n' for day in days)
            return os.utime(self.ws.write(f"landing/sent/{days[0]}.json", text), (1e9, 1e9))
        rows = [
            {"id": member, "tier": pick(TIERS), "note": pick("ab"), "dt": day, "made": "2021-01-01"}
            | dict.fromkeys(("sold_at", "moved"), f"{pick(DAYS[: DAYS.index(day) + 1])} 10:00:00")
            for day in days
            for member in pick([[1], [1, 2], [1, 2]])
        ]
        return self.ws.load_rows(table, rows, allow_shrink=True)

    def load(self):
        tables = [
            t for t in ("members", "sales", "moves", "sent") if f"default.{t}" in self.ws.project().tables
        ]
        self.deliver(*self.log_move("load", self.rng.choice(tables), [self.rng.choice(DAYS[:4])]))

    def run(self, dry_run=False):
        name = self.names[self.rng.choice(sorted(self.names))]
        definition = read_tasks(self.ws.project())[name]
        options = {"dry_run": dry_run, "allow_shrink": True, "downstream": self.rng.random() < 0.4}
        if getattr(definition, "period", None) and self.rng.random() < 0.5:
            options |= {"value": self.rng.choice(DAYS[:4])[: len(definition.period.pattern)]}
            options |= {"rebuild": definition.cumulative and self.rng.random() < 0.4}
        else:
            options["only"] = TO_DO
        self.log_move("run", name, options)
        self.ws.run(name, **options)

    def preview(self):
        if (previews := [run for run in self.ws.runs() if run.can_confirm]) and self.rng.random() < 0.7:
            self.ws.confirm(*self.log_move("confirm", self.rng.choice(previews).id))
        else:
            self.run(dry_run=True)

    def undo(self):
        if writes := self.ws.ledger.writes_in_effect(self.ws.project().connection_name, limit=3):
            [chosen] = self.log_move("undo", self.rng.choice([writes[0], *writes]).id)
            expected, refused = self.ws.report(chosen).run.can_undo, ""
            try:
                self.ws.undo(chosen)
            except Error as error:
                refused = str(error)
            assert expected == (not refused), (refused, self.log)

    def rename(self):
        target = self.rng.choice(sorted(self.names))
        before, old, new = self.states(target), self.names[target], f"{target}_{len(self.log)}"
        self.log_move("rename", old, new)
        (self.ws.root / "tasks" / old).rename(self.ws.root / "tasks" / new)
        self.names[target] = new
        assert [e["state"] for e in self.states(target)] == [e["state"] for e in before], self.log

    def edit(self):
        for place, one, other in self.log_move("edit", *self.rng.choice(EDITS)):
            target, _, file = place.partition("/")
            path = self.ws.root / (
                "tasks/" + self.names.get(target, "") + "/" + file if file else "tables/shop.sql"
            )
            text = path.read_text() if path.exists() else ""
            if text:
                path.write_text(text.replace(other, one) if other in text else text.replace(one, other))

    def write_outside_tasks(self):
        sql = self.rng.choice(
            [
                "insert overwrite table tiers select id, 'gold', note, start_date, end_date from tiers",
                f"insert overwrite table facts partition (dt = '{self.rng.choice(DAYS[:4])}') select 1, '2'",
            ]
        )
        self.ws.sql(*self.log_move("sql", sql), write=True)

    def log_move(self, move, *details):
        self.log.append((move, *details))
        return details

    def states(self, target):
        try:
            return self.ws.status(self.names[target])
        except Error:
            return []

    def check(self):
        copy = None
        for target, name in self.names.items():
            definition = read_tasks(self.ws.project())[name]
            states = self.states(target)
            # Running a zipper's day also merges the earlier ones that never were.
            stop = next(
                (
                    e["partition"]
                    for e in states
                    if definition.cumulative and e["state"] in ("missing", "failed")
                ),
                "9",
            )
            done = [
                each["partition"]
                for each in states
                if each["state"] in ("done", "waiting")
                and not (each["dimension_changed"] or each["reason"].endswith(NOT_BUILT_BY_A_RUN))
                and each["partition"] < stop
            ]
            if not done or (run_inputs := self.run_inputs(definition, done)) in self.tried:
                continue
            self.tried.add(run_inputs)
            # Use a copy, since a preview records builds in the ledger.
            copy = copy or Bench(shutil.copytree(self.ws.root, self.scratch / str(len(self.tried))))
            runner = copy.runner()
            run = runner.wait(
                runner.start_partitions(name, done, RunOptions(dry_run=True, allow_shrink=True))
            )
            assert run.ok and not run.can_confirm, (name, run.message, states, self.log)
            self.checked += len(done)

    def run_inputs(self, definition, done):
        """Return all that a run's result can depend on."""
        root = self.ws.root
        files = [*definition.folder.glob("*.*"), *root.glob("tables/*"), *root.glob("landing/*/*")]
        tables = {
            definition.target.name,
            *definition.source_names,
            *["default.facts"] * (definition.target.name == "default.best"),
        }
        writes = self.ws.ledger.last_writes(self.ws.project().connection_name)
        return (
            definition.target.name,
            tuple(done),
            *(path.read_text() for path in sorted(files)),
            *map(writes.get, sorted(tables)),
        )


@pytest.mark.large
def test_done_means_that_a_run_would_change_nothing(tmp_path):
    (tmp_path / "shop").mkdir()
    history = RandomHistory(open_shop(tmp_path / "shop"), 0, tmp_path)
    history.start()
    history.play(8)
    assert history.checked > 10


@pytest.mark.large
@pytest.mark.parametrize("seed", [1, 2])
def test_done_means_no_change_with_every_kind_of_source(tmp_path, seed):
    (tmp_path / "shop").mkdir()
    history = RandomHistory(open_all(tmp_path / "shop"), seed, tmp_path)
    history.start()
    history.play(20)
    assert history.checked > 40
