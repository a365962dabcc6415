"""One employee's history from the command line, beside the imports that no such command can do without."""

import sys
from collections.abc import Iterator

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.cases.zipper_merge import staff_of
from benchmarks.data import employees
from benchmarks.measuring import in_turns, of_command
from benchmarks.results import Ratio

IMPORTS = "import duckdb, sqlglot, pyarrow"


def measure(bench: Bench) -> Iterator[Ratio]:
    root = ours.copy(bench.prepared(employees.workspace, staff_of(bench)), bench.folder("ours"))
    sides = (
        lambda turn: ours.command(root, "query", "zipper_history", "-p", f"emp_id={turn + 1}"),
        lambda turn: of_command([sys.executable, "-c", IMPORTS], root),
    )
    in_turns(1, *sides)
    costs = in_turns(bench.repeats * 3, *sides)
    yield Ratio("`sqlkit query zipper_history`", f'`python -c "{IMPORTS}"`', *costs, at_most=2)
