"""Run people's HiveQL scripts, a statement at a time."""

from sqlkit.interpreter.context import Result
from sqlkit.interpreter.script import Script, read_script
from sqlkit.interpreter.session import Session
from sqlkit.interpreter.source_span import ScriptError

__all__ = ["Result", "Script", "ScriptError", "Session", "read_script"]
