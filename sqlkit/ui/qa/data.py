"""The Table QA page's queries of sign-offs."""

from dataclasses import replace

from sqlkit.api import Workspace
from sqlkit.engines import Engine
from sqlkit.qa.signoff import SignoffManager
from sqlkit.runs.signoff import SignOff
from sqlkit.table_range import TableRange


def list_signoffs(workspace: Workspace, table_range: TableRange) -> list[SignOff]:
    return SignoffManager(table_range, workspace.engine(), workspace.ledger).signoffs()


def find_drift(workspace: Workspace, table_range: TableRange, engine: Engine) -> dict[int, list[str]]:
    """Return, for each sign-off's id, the partitions that have changed since it was signed."""
    # The page's cached rows could hide another program's write for minutes.
    uncached = replace(
        table_range, fetch=lambda query: workspace.read(table_range.project.resolve(query), engine)
    )
    return SignoffManager(uncached, engine, workspace.ledger).drift()
