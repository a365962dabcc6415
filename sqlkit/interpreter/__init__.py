"""Run people's HiveQL scripts, a statement at a time."""

from sqlkit.interpreter.context import StatementResult
from sqlkit.interpreter.parse.script import Script, read_script
from sqlkit.interpreter.session import Session
from sqlkit.interpreter.source_span import ScriptError

__all__ = ["Script", "ScriptError", "Session", "StatementResult", "read_script"]
