"""SET and ADD JAR."""

import re

import pyarrow as pa
from msgspec.structs import replace

from sqlkit.interpreter.context import Context
from sqlkit.project import Project
from sqlkit.sql.scripts.hive_settings import FIXED, IMPLEMENTED, SAFE_TO_SEND
from sqlkit.sql.scripts.statements import AddJar, Ignored, Set


def set_value(context: Context, setting: Set) -> None:
    name, result = setting.name, context.result
    if setting.value is None:
        value = context.settings.get(name, FIXED.get(name))
        result.kind = "rows"
        result.rows = pa.table({"set": [f"{name} is undefined" if value is None else f"{name}={value}"]})
        return
    context.settings[name] = setting.value
    is_engine_setting = re.match(r"(hive|mapred|mapreduce|tez|spark|dfs|fs|yarn|io|orc|parquet)\.", name)
    if is_engine_setting and name not in (*IMPLEMENTED, *FIXED) and not _is_sent(context.project, name):
        result.message = (
            f"{name} is not sent." if context.capabilities.remote else f"{name} has no effect here."
        )
    else:
        result.message = f"Set {name}."


def add_jar(context: Context, statement: AddJar) -> None:
    context.result.message = "ADD JAR is ignored: sqlkit loads no code."


def ignore(context: Context, statement: Ignored) -> None:
    context.result.message = f"{statement.keywords} is ignored: it changes no rows."


def apply_to(project: Project, settings: dict[str, str]) -> Project:
    """Add the script's tuning settings to the project's connection, and return the project."""
    if sent := {name: value for name, value in settings.items() if _is_sent(project, name)}:
        connection = project.connection(project.connection_name)
        merged = {**connection.engine_settings, **sent}
        project.connections[project.connection_name] = replace(connection, settings=merged)
    return project


def _is_sent(project: Project, name: str) -> bool:
    return project.capabilities.hiveserver and bool(SAFE_TO_SEND.fullmatch(name))
