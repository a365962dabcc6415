"""Whatever has happened, running a partition that is done would change nothing."""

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
# Each goes one way or back: in a task's file, named by its target, and in the DDL.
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
APART = ("Not built by this task.", "Adopted.", "Before the full extract.")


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


class Player:
    def __init__(self, ws, seed, scratch):
        self.ws, self.dice, self.scratch = ws, random.Random(seed), scratch
        self.names = {name: name for name in sorted(ws.project().task_folders())}
        self.told, self.tried, self.checked = [], set(), 0

    def start(self):
        self.ws.setup()
        for table in ("members", "sales", "moves", "sent"):
            if f"default.{table}" in self.ws.project().tables:
                self.deliver(table, DAYS[:3])
        self.catch_up()

    def catch_up(self):
        """Or soon nothing would be done."""
        self.tell("catch up")
        for target in (target for target in ORDER if target in self.names):
            rebuild = target in ("tiers", "ranks") and self.dice.random() < 0.5
            with suppress(Error):
                self.ws.run(self.names[target], only=TO_DO, allow_shrink=True, rebuild=rebuild)

    def play(self, steps):
        moves = [self.load, self.run, self.undo, self.catch_up] * 2 + [self.load, self.run]
        moves += [self.preview, self.rename, self.edit, self.meddle]
        for _ in range(steps):
            move = self.dice.choice(moves)
            # A refusal is a move like any other.
            with suppress(Error):
                move()
            self.check()

    def deliver(self, table, days):
        pick = self.dice.choice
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
        self.deliver(*self.tell("load", self.dice.choice(tables), [self.dice.choice(DAYS[:4])]))

    def run(self, dry_run=False):
        name = self.names[self.dice.choice(sorted(self.names))]
        found = read_tasks(self.ws.project())[name]
        options = {"dry_run": dry_run, "allow_shrink": True, "downstream": self.dice.random() < 0.4}
        if getattr(found, "period", None) and self.dice.random() < 0.5:
            options |= {"value": self.dice.choice(DAYS[:4])[: len(found.period.pattern)]}
            options |= {"rebuild": found.cumulative and self.dice.random() < 0.4}
        else:
            options["only"] = TO_DO
        self.tell("run", name, options)
        self.ws.run(name, **options)

    def preview(self):
        if (open_ones := [run for run in self.ws.runs() if run.can_confirm]) and self.dice.random() < 0.7:
            self.ws.confirm(*self.tell("confirm", self.dice.choice(open_ones).id))
        else:
            self.run(dry_run=True)

    def undo(self):
        if standing := self.ws.ledger.writes_in_effect(self.ws.project().connection_name, limit=3):
            [chosen] = self.tell("undo", self.dice.choice([standing[0], *standing]).id)
            foreseen, refused = self.ws.report(chosen).run.can_undo, ""
            try:
                self.ws.undo(chosen)
            except Error as error:
                refused = str(error)
            assert foreseen == (not refused), (refused, self.told)

    def rename(self):
        target = self.dice.choice(sorted(self.names))
        before, old, new = self.states(target), self.names[target], f"{target}_{len(self.told)}"
        self.tell("rename", old, new)
        (self.ws.root / "tasks" / old).rename(self.ws.root / "tasks" / new)
        self.names[target] = new
        assert [e["state"] for e in self.states(target)] == [e["state"] for e in before], self.told

    def edit(self):
        for place, one, other in self.tell("edit", *self.dice.choice(EDITS)):
            target, _, file = place.partition("/")
            path = self.ws.root / (
                "tasks/" + self.names.get(target, "") + "/" + file if file else "tables/shop.sql"
            )
            text = path.read_text() if path.exists() else ""
            if text:
                path.write_text(text.replace(other, one) if other in text else text.replace(one, other))

    def meddle(self):
        sql = self.dice.choice(
            [
                "insert overwrite table tiers select id, 'gold', note, start_date, end_date from tiers",
                f"insert overwrite table facts partition (dt = '{self.dice.choice(DAYS[:4])}') select 1, '2'",
            ]
        )
        self.ws.sql(*self.tell("sql", sql), write=True)

    def tell(self, move, *details):
        self.told.append((move, *details))
        return details

    def states(self, target):
        try:
            return self.ws.status(self.names[target])
        except Error:
            return []

    def check(self):
        copy = None
        for target, name in self.names.items():
            found = read_tasks(self.ws.project())[name]
            states = self.states(target)
            # Running a zipper's day also merges the earlier ones that never were.
            stop = next(
                (e["partition"] for e in states if found.cumulative and e["state"] in ("missing", "failed")),
                "9",
            )
            done = [
                each["partition"]
                for each in states
                if each["state"] in ("done", "waiting")
                and not (each["dimension_changed"] or each["reason"].endswith(APART))
                and each["partition"] < stop
            ]
            if not done or (situation := self.situation(found, done)) in self.tried:
                continue
            self.tried.add(situation)
            # On a copy, since a preview teaches the ledger.
            copy = copy or Bench(shutil.copytree(self.ws.root, self.scratch / str(len(self.tried))))
            runner = copy.runner()
            run = runner.wait(
                runner.start_partitions(name, done, RunOptions(dry_run=True, allow_shrink=True))
            )
            assert run.ok and not run.can_confirm, (name, run.message, states, self.told)
            self.checked += len(done)

    def situation(self, found, done):
        """All that a run's result can depend on."""
        root = self.ws.root
        files = [*found.folder.glob("*.*"), *root.glob("tables/*"), *root.glob("landing/*/*")]
        tables = {
            found.target.name,
            *found.source_names,
            *["default.facts"] * (found.target.name == "default.best"),
        }
        writes = self.ws.ledger.last_writes(self.ws.project().connection_name)
        return (
            found.target.name,
            tuple(done),
            *(path.read_text() for path in sorted(files)),
            *map(writes.get, sorted(tables)),
        )


@pytest.mark.large
def test_done_means_that_a_run_would_change_nothing(tmp_path):
    (tmp_path / "shop").mkdir()
    player = Player(open_shop(tmp_path / "shop"), 0, tmp_path)
    player.start()
    player.play(8)
    assert player.checked > 10


@pytest.mark.large
@pytest.mark.parametrize("seed", [1, 2])
def test_so_it_does_with_every_kind_of_source(tmp_path, seed):
    (tmp_path / "shop").mkdir()
    player = Player(open_all(tmp_path / "shop"), seed, tmp_path)
    player.start()
    player.play(20)
    assert player.checked > 40
