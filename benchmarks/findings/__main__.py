"""Plant one fault at a time in clean tables, and see whether QA ranks it among its first three findings.

Run it as `python -m benchmarks.findings`. The rules were tuned on these tables, with seeds below 200.
"""

import argparse
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import sqlkit
from benchmarks.findings.faults import FAULTS, Planted, plant
from benchmarks.findings.tables import SHAPES, Random, Sample, generate, public_samples
from sqlkit.api import Workspace
from sqlkit.checks.check import CheckResult
from sqlkit.qa.findings import list_findings
from sqlkit.sql.tables import Column, Table
from sqlkit.table_range import TableRange

MIN_OVERLAP = 0.8
"""The periods that a finding and the fault share, over those that either has."""


def seeded(*names: object) -> Random:
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def samples(seeds: range) -> Iterator[tuple[int, Sample]]:
    public = list(public_samples())
    for seed in seeds:
        yield from ((seed, generate(shape, seeded(shape.name, seed))) for shape in SHAPES)
        yield from ((seed, sample) for sample in public)


def findings(workspace: Workspace, sample: Sample, rows: pd.DataFrame) -> list[CheckResult]:
    arrow = pa.Table.from_pandas(rows, preserve_index=False)
    kinds = (
        pa.string()
        if pa.types.is_large_string(kind)
        else pa.timestamp("us")
        if pa.types.is_timestamp(kind)
        else kind
        for kind in arrow.schema.types
    )
    columns = tuple(map(Column, arrow.column_names, kinds))
    table = Table("lab.sample", columns, (sample.day,) * sample.partitioned)
    engine = workspace.engine()
    with engine.session(), engine.register_table(table, arrow.cast(table.schema)):
        return list_findings(TableRange(workspace.project(), table, engine.query))


def is_found(planted: Planted, finding: CheckResult) -> bool:
    days, named = set(planted.days), set(finding.partitions)
    has_column = planted.column in finding.columns if planted.column else not finding.columns
    return finding.severity != "note" and has_column and len(days & named) >= MIN_OVERLAP * len(days | named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=2, help="Seeds with faults.")
    parser.add_argument("--clean-seeds", type=int, default=10, help="Seeds without, which include those.")
    parser.add_argument("--only", default="", help="Only the faults whose table or name has this text.")
    options = parser.parse_args()
    first, tried, found, warnings, columns = options.first_seed, Counter(), Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        workspace = sqlkit.init(Path(folder), blank=True).snapshot()
        with workspace.engine().session():
            for seed, sample in samples(range(first, first + max(options.seeds, options.clean_seeds))):
                source = "generated" if any(shape.name == sample.name for shape in SHAPES) else "public"
                if source == "generated" or seed == first:
                    columns[source] += len(sample.rows.columns)
                    for warning in false_warnings(workspace, sample):
                        warnings[source] += 1
                        print(f"false: {sample.name}, seed {seed}: {warning.message}", flush=True)
                for fault in FAULTS if seed < first + options.seeds else ():
                    random = seeded(sample.name, fault.name, seed)
                    if options.only in f"{sample.name} {fault.name}" and (
                        planted := plant(fault, sample, random)
                    ):
                        top = findings(workspace, sample, planted.rows)[:3]
                        tried.update([source, fault.name])
                        if any(is_found(planted, finding) for finding in top):
                            found.update([source, fault.name])
                            continue
                        what = f"{fault.name}, {planted.column} {planted.days[0]} to {planted.days[-1]}"
                        print(
                            f"missed: {sample.name}, seed {seed}: {what}: {[f.message for f in top]}",
                            flush=True,
                        )
    print(*(f"{fault.name}: {found[fault.name]} of {tried[fault.name]}" for fault in FAULTS), sep="; ")
    for counter in (tried, found, warnings, columns):
        counter["all"] = counter["generated"] + counter["public"]
    for source in (source for source in ("generated", "public", "all") if columns[source]):
        rate = found[source] / max(tried[source], 1)
        print(
            f"{source}: found {found[source]} of {tried[source]} ({rate:.1%}); "
            f"{warnings[source]} false warnings in {columns[source]} columns "
            f"({100 * warnings[source] / columns[source]:.2f} per 100)"
        )


def false_warnings(workspace: Workspace, sample: Sample) -> list[CheckResult]:
    """Return a clean table's warnings. The public data does have columns that are NULL in every row."""
    return [
        f for f in findings(workspace, sample, sample.rows) if f.severity != "note" and f.check != "all_null"
    ]


if __name__ == "__main__":
    main()
