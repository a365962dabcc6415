"""SET and ADD JAR. Most Hive settings only tune it. Those that change results are implemented or refused."""

import re

import pyarrow as pa
from msgspec.structs import replace

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import AddJar, Set
from sqlkit.project import Project

DYNAMIC_PARTITION, DYNAMIC_PARTITION_MODE = "hive.exec.dynamic.partition", "hive.exec.dynamic.partition.mode"
MAX_DYNAMIC_PARTITIONS = "hive.exec.max.dynamic.partitions"
_BOOLEAN = (DYNAMIC_PARTITION, "hive.lazysimple.extended_boolean_literal")
_IMPLEMENTED = (*_BOOLEAN, DYNAMIC_PARTITION_MODE, MAX_DYNAMIC_PARTITIONS)
# sqlkit's results match Hive's only when these settings have these values.
_FIXED = {
    "hive.mapred.mode": "nonstrict",
    "hive.support.quoted.identifiers": "column",
    "hive.groupby.position.alias": "false",
    "hive.groupby.orderby.position.alias": "false",
    "hive.orderby.position.alias": "true",
    "hive.exec.default.partition.name": "__HIVE_DEFAULT_PARTITION__",
    "hive.default.fileformat": "textfile",
    "hive.default.fileformat.managed": "none",
    "hive.variable.substitute": "true",
    "hive.typecheck.on.insert": "true",
    "hive.exec.drop.ignorenonexistent": "true",
    "hive.error.on.empty.partition": "false",
    "hive.int.timestamp.conversion.in.seconds": "false",
    "hive.compat": "0.12",
    "hive.local.time.zone": "utc",
    "spark.sql.session.timeZone": "utc",
    "spark.sql.ansi.enabled": "false",
    "mapred.input.dir.recursive": "false",
    "mapreduce.input.fileinputformat.input.dir.recursive": "false",
    "textinputformat.record.delimiter": "\\n",
}
# Only tuning settings are sent to a cluster. Others could run a program, or make the write path unsafe.
_SAFE_TO_SEND = re.compile(
    r"(mapred|mapreduce)\.(job\.(queuename|queue\.name|name|priority|reduces)|reduce\.tasks"
    r"|(map|reduce)\.memory\.mb|(input\.fileinputformat\.)?(m..\.)?split\.\w*size)"
    r"|tez\.(queue\.name|grouping\..*)|hive\.(execution\.engine|tez\.container\.size|map\.aggr"
    r"|exec\.(parallel|reducers|max\.dynamic|mode\.local)\b.*|auto\.convert\..*|groupby\.skewindata"
    r"|optimize\.skewjoin|vectorized\.execution\..*|cbo\.enable)"
    r"|spark\.sql\.(shuffle\.partitions|autoBroadcastJoinThreshold|adaptive\..*)"
)


def require_supported(setting: Set) -> None:
    name, value = setting.name, setting.value
    if value is None:
        return
    if name in _BOOLEAN and value.lower() not in ("true", "false"):
        raise InputError(f"{name} is true or false, not '{value}'.")
    if value.lower() != _FIXED.get(name, value).lower():
        raise RefusedError(f"sqlkit answers as Hive does with {name}={_FIXED[name]}, and cannot change it.")


def set_value(context: Context, setting: Set) -> None:
    name, result = setting.name, context.result
    if setting.value is None:
        value = context.settings.get(name, _FIXED.get(name))
        result.kind = "rows"
        result.rows = pa.table({"set": [f"{name} is undefined" if value is None else f"{name}={value}"]})
        return
    context.settings[name] = setting.value
    is_engine_setting = re.match(r"(hive|mapred|mapreduce|tez|spark|dfs|fs|yarn|io|orc|parquet)\.", name)
    if is_engine_setting and name not in (*_IMPLEMENTED, *_FIXED) and not _is_sent(context.project, name):
        result.message = (
            f"{name} is not sent." if context.capabilities.remote else f"{name} has no effect here."
        )
    else:
        result.message = f"Set {name}."


def add_jar(context: Context, statement: AddJar) -> None:
    context.result.message = "ADD JAR is ignored: sqlkit loads no code."


def apply_to(project: Project, settings: dict[str, str]) -> Project:
    """Add the script's tuning settings to the project's connection, and return the project."""
    if sent := {name: value for name, value in settings.items() if _is_sent(project, name)}:
        connection = project.connection(project.connection_name)
        merged = {**connection.engine_settings, **sent}
        project.connections[project.connection_name] = replace(connection, settings=merged)
    return project


def _is_sent(project: Project, name: str) -> bool:
    return project.capabilities.hiveserver and bool(_SAFE_TO_SEND.fullmatch(name))
