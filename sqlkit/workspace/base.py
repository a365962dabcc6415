"""What the verbs, the CLI and the pages share. It is not part of the public API."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, connect
from sqlkit.errors import EngineError, InputError, RunError
from sqlkit.project import Project
from sqlkit.project.access import User
from sqlkit.project.redaction import redacting_all
from sqlkit.sql.sources import table_names
from sqlkit.sql.tables import FILE_COLUMN

if TYPE_CHECKING:
    from sqlkit.runs.ledger import Ledger
    from sqlkit.runs.records import Run, Step
    from sqlkit.runs.report import Report
    from sqlkit.runs.runner import Runner


class Base:
    _visitor: User | None = None

    def __init__(self, path: str | PathLike[str] = ".", connection: str | None = None) -> None:
        self.root = Path(path).expanduser().resolve()
        project = Project(self.root, connection)
        self.connection = project.connection_name
        project.connection(self.connection)

    def project(self) -> Project:
        return Project(self.root, self.connection, self._visitor)

    def for_user(self, visitor: User | None) -> Self:
        """The same workspace, with that person's name and rights."""
        seen = copy(self)
        seen._visitor, seen.ledger = visitor, self.ledger
        return seen

    def engine(self, writing: bool = False) -> Engine:
        return connect(self.project(), self.connection, writing)

    @cached_property
    def ledger(self) -> Ledger:
        from sqlkit.runs.ledger import Ledger

        return Ledger(self.project().state_folder)

    def runner(self) -> Runner:
        from sqlkit.runs.runner import Runner

        return Runner(self.project(), self.ledger, self.connection)

    def report(self, run: int) -> Report:
        from sqlkit.runs.report import Report
        from sqlkit.runs.undo import with_undo_refusals

        ledger = self.ledger
        found, *parts = with_undo_refusals([ledger.get(run), *ledger.parts(run)], ledger)
        return Report(found, self._steps(found), [Report(part, self._steps(part)) for part in parts])

    def fetch(self, query: exp.Query) -> pa.Table:
        """The rows of a query that speaks of the tables as tables/ defines them. A viewer's are masked."""
        project = self.project()
        if project.role_refusal():
            from sqlkit.masking.sources import masked_sources

            query, _ = masked_sources(project, query, self._fetch_unmasked, self.engine())
        return self._fetch_unmasked(query)

    def _fetch_unmasked(self, query: exp.Query) -> pa.Table:
        """For counts and checks, which need the true values. The caller masks what it shows."""
        return self.read(self.project().resolve(query))

    def read(self, query: exp.Query, engine: Engine | None = None) -> pa.Table:
        """The unmasked rows of a bound query. An engine that is held shares one link among several."""
        with redacting_all(project := self.project()):
            return self._read(project, query, engine or self.engine())

    def _read(self, project: Project, query: exp.Query, engine: Engine) -> pa.Table:
        tables = [project.tables[name] for name in table_names(query) & project.tables.keys()]
        if not engine.embedded:
            return engine.query(query)
        if not any(table.external for table in tables):
            return _query_defined(project, engine, query)
        from sqlkit.engines.external_tables import external_tables

        names_files = any(column.name.lower() == FILE_COLUMN for column in query.find_all(exp.Column))
        with external_tables(engine, project, tables, with_file_names=names_files):
            return _query_defined(project, engine, query)

    def _steps(self, run: Run) -> list[Step]:
        """A viewer's lack the totals of sensitive measures: those of a one-row change give its value away."""
        steps = self.ledger.steps(run.id)
        diffs = [d for s in steps for c in (*s.changes, *s.withheld) for d in c.diffs]
        totalled = [diff for diff in (*diffs, *(d for step in steps for d in step.compared)) if diff.totals]
        if totalled and self._visitor and self.project().role_refusal():
            from sqlkit.masking.columns import SensitiveMarks, among

            marks = SensitiveMarks(Project(self.root, run.connection)).of(run.target)
            marks |= {name.lower() for step in steps for name in step.sensitive}
            for diff in totalled:
                for name in among(diff.totals, marks):
                    del diff.totals[name]
        return steps

    def _result(self, run_id: int) -> Run:
        runner = self.runner()
        try:
            run = runner.wait(run_id)
        except KeyboardInterrupt:
            runner.cancel(run_id)
            raise
        if not run.ok:
            raise RunError(run.message, run)
        return run


def _query_defined(project: Project, engine: Engine, query: exp.Query) -> pa.Table:
    """The embedded warehouse follows tables/, but looks at it only when a query misses something."""
    with engine.session():
        try:
            return engine.query(query)
        except (EngineError, InputError):
            from sqlkit.tasks import defined_tables

            named = table_names(query)
            for table in map(project.stored, defined_tables(project)):
                if table.name in named and not table.external:
                    engine.prepare(table)
        return engine.query(query)
