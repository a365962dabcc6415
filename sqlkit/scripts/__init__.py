"""Run people's HiveQL scripts, a statement at a time."""

from sqlkit.scripts.context import Result
from sqlkit.scripts.places import ScriptError
from sqlkit.scripts.script import Script, read_script
from sqlkit.scripts.session import Session

__all__ = ["Result", "Script", "ScriptError", "Session", "read_script"]
