"""Run people's HiveQL scripts, a statement at a time."""

from sqlkit.interpreter.context import StatementResult
from sqlkit.interpreter.parse.script import Script, read_script
from sqlkit.interpreter.session import Session

__all__ = ["Script", "Session", "StatementResult", "read_script"]
