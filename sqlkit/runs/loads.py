"""Load users' files: as rows into a managed table, or unchanged into a landing folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sqlkit.engines.external_tables import is_read_as_hive
from sqlkit.engines.landing_table import (
    FILE_PARTITION,
    has_landing_folder,
    landing_rows,
    landing_table_for,
    partition_for_file,
)
from sqlkit.errors import InputError
from sqlkit.readers import ReadOptions, check_landing_file, partition_from_options, read_file_in_parts
from sqlkit.runs.execution import Execution
from sqlkit.runs.publish import same_content
from sqlkit.runs.records import FileChange, Step
from sqlkit.runs.retention import kept_folder
from sqlkit.sql.slices import Partition, Slice, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Outcome
from sqlkit.staging.spool import Spool, spool_for
from sqlkit.staging.stage import Staging, StagingResult


@dataclass(frozen=True)
class Load:
    """Files to load into one table. All of them form a single step, so a load is all or nothing."""

    table: Table
    paths: Sequence[Path]
    options: ReadOptions
    append: bool

    def run(self, execution: Execution) -> None:
        on_file, kept = execution.journal.advance, kept_folder(execution.project, execution.run.id)
        if execution.project.is_folder_table(self.table):
            execution.run_step(lambda staging, step: self._stage_files(staging, step, kept, on_file))
        elif has_landing_folder(self.table):
            execution.run_step(lambda staging, step: self._stage_landing_table(staging, on_file))
        else:
            execution.run_step(lambda staging, step: self._stage_rows(staging, on_file), [self.table])

    def _stage_rows(self, staging: Staging, on_file: Callable[[], None]) -> StagingResult:
        table = self.table
        partitions: list[set[Partition]] = []
        with spool_for(staging, "file") as spool:
            for path in self.paths:
                with staging.phase("read"):
                    staging.notes += self._read(path, spool, partitions)
                on_file()
            slice = self._slice(set[Partition]().union(*partitions))
            if slice.partitions == ():
                return StagingResult([""])
            staging.begin()
            new = spool.upload()
        labels = [partition_label(partition) for partition in slice.partitions or [()]]
        return StagingResult(labels, [staging.prepare_change(table, slice, new, append=self.append)])

    def _stage_landing_table(self, staging: Staging, on_file: Callable[[], None]) -> StagingResult:
        """Stage the files' rows for the table that replaces a landing folder on a cluster."""
        staging.begin()
        self._file_names()
        table, parts = landing_table_for(self.table), []
        staging.engine.prepare(staging.project.stored(table), written=True)
        for path in self.paths:
            with staging.phase("read"):
                file = check_landing_file(path, self.table, self.options)
                parts.append(landing_rows(path, self.table, file.rows))
            staging.notes += file.notes
            on_file()
        labels = sorted(partition_for_file(path.name) for path in self.paths)
        new = staging.upload("file", pa.concat_tables(parts))
        return StagingResult(
            labels,
            [staging.prepare_change(table, Slice.of_partitions(FILE_PARTITION, labels), new, of_files=True)],
        )

    def _stage_files(
        self, staging: Staging, step: Step, kept: Path, on_file: Callable[[], None]
    ) -> StagingResult:
        """Copy the new files, and those that they replace, into the run's `kept` folder."""
        project = staging.project
        as_hive = is_read_as_hive(project, self.table)
        names = self._file_names()
        outcomes = []
        for number, path in enumerate(self.paths):
            target = project.landing_folder(self.table) / path.name
            with staging.phase("read"):
                # The copy is what gets checked, so the file cannot change on its way in.
                new = _copy(path, kept / "new" / str(number))
                staging.notes += check_landing_file(new, self.table, self.options, as_hive).notes
            on_file()
            if target.exists() and same_content(target, new):
                outcomes.append(Outcome(path.name, "unchanged"))
                continue
            old = project.origin(_copy(target, kept / "old" / str(number))) if target.exists() else None
            step.files.append(FileChange(f"{self.table.location}/{path.name}", old, project.origin(new)))
            outcomes.append(Outcome(path.name, "changed", "replaces a file of that name" if old else ""))
        # The session keeps a backup out, which could otherwise see files and a ledger that disagree.
        staging.begin()
        return StagingResult(names, known_outcomes=outcomes)

    def _file_names(self) -> list[str]:
        """Return the names for the landing folder, refusing repeated names and --partition."""
        if self.options.partition:
            raise InputError(f"{self.table.short_name} has no partitions; leave out --partition.")
        names = [path.name for path in self.paths]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"Two files are called {repeated}, and one would replace the other. Rename one.")
        return names

    def _read(self, path: Path, spool: Spool, partitions: list[set[Partition]]) -> list[str]:
        """Add a file's rows to `spool`, and the set of their partitions to `partitions`. Return its notes."""
        columns, start, found = list(self.table.partition_by), spool.position, set[Partition]()

        def restart() -> None:
            spool.rewind(start)
            found.clear()

        def add(rows: pa.Table) -> None:
            spool.add(rows)
            if columns:
                distinct = rows.select(columns).group_by(columns).aggregate([])
                found.update(
                    zip(*(distinct[name].cast(pa.string()).to_pylist() for name in columns), strict=True)
                )

        partitions.append(found)
        return read_file_in_parts(path, self.table, self.options, add, restart)

    def _slice(self, partitions: set[Partition]) -> Slice:
        columns = self.table.partition_by
        if not columns:
            return Slice()
        from_options = partition_from_options(self.table, self.options)
        if not partitions and len(from_options) == len(columns):
            partitions = {tuple(from_options[name] for name in columns)}
        return Slice(columns, tuple(sorted(partitions)))


def _copy(path: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(path, folder / path.name))
