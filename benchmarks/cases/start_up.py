"""One employee's history from the command line, against the imports that no such command can do without."""

import sys
from collections.abc import Iterator

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.cases.zipper_merge import staff_of
from benchmarks.data import employees
from benchmarks.measuring import median_costs, of_command
from benchmarks.results import Ratio

IMPORTS = "import duckdb, sqlglot, pyarrow"


def measure(bench: Bench) -> Iterator[Ratio]:
    root = ours.copy(bench.prepared(employees.workspace, staff_of(bench)), bench.folder("ours"))
    sides = (
        lambda trial: ours.command(root, "query", "zipper_history", "-p", f"emp_id={trial + 1}"),
        lambda trial: of_command([sys.executable, "-c", IMPORTS], root),
    )
    median_costs(1, *sides)
    costs = median_costs(bench.repeats * 3, *sides)
    yield Ratio("`sqlkit query zipper_history`", f'`python -c "{IMPORTS}"`', *costs, at_most=2)
