"""Run users' HiveQL scripts, one statement at a time.

`sql/scripts/` turns a script into typed statements. `session.py` checks them all, and then passes each one,
with its `Context`, to the module for its family: `select`, `insert`, `load_data`, `create`, `drop`,
`alter`, `partitions`, `show` or `settings`. Those that change rows take the write path through `writes.py`.
`temporary_tables.py` first points a statement at the work tables that hold the script's temporary tables.
"""

from sqlkit.interpreter.context import StatementResult
from sqlkit.interpreter.session import Session
from sqlkit.sql.scripts.script import Script, read_script

__all__ = ["Script", "Session", "StatementResult", "read_script"]
