"""SET. Most of Hive's settings only tune it; the few that change answers are followed or refused."""

import re

import pyarrow as pa
from msgspec.structs import replace

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse.statements import AddJar, Set
from sqlkit.project import Project

DYNAMIC, MODE = "hive.exec.dynamic.partition", "hive.exec.dynamic.partition.mode"
MOST_DYNAMIC = "hive.exec.max.dynamic.partitions"
_SWITCHES = (DYNAMIC, "hive.lazysimple.extended_boolean_literal")
_FOLLOWED = (*_SWITCHES, MODE, MOST_DYNAMIC)
# Each with the one value that sqlkit's answers hold for.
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
# Others could run a program, or undo the care that the write path takes.
_TUNING = re.compile(
    r"(mapred|mapreduce)\.(job\.(queuename|queue\.name|name|priority|reduces)|reduce\.tasks"
    r"|(map|reduce)\.memory\.mb|(input\.fileinputformat\.)?(m..\.)?split\.\w*size)"
    r"|tez\.(queue\.name|grouping\..*)|hive\.(execution\.engine|tez\.container\.size|map\.aggr"
    r"|exec\.(parallel|reducers|max\.dynamic|mode\.local)\b.*|auto\.convert\..*|groupby\.skewindata"
    r"|optimize\.skewjoin|vectorized\.execution\..*|cbo\.enable)"
    r"|spark\.sql\.(shuffle\.partitions|autoBroadcastJoinThreshold|adaptive\..*)"
)


def admit(project: Project, setting: Set) -> None:
    name, value = setting.name, setting.value
    if value is None:
        return
    if name in _SWITCHES and value.lower() not in ("true", "false"):
        raise InputError(f"{name} is true or false, not '{value}'.")
    if value.lower() != _FIXED.get(name, value).lower():
        raise RefusedError(f"sqlkit answers as Hive does with {name}={_FIXED[name]}, and cannot change it.")


def set_value(context: Context, setting: Set) -> None:
    name, result = setting.name, context.result
    if setting.value is None:
        known = context.settings.get(name, _FIXED.get(name))
        result.kind = "rows"
        result.rows = pa.table({"set": [f"{name} is undefined" if known is None else f"{name}={known}"]})
        return
    context.settings[name] = setting.value
    is_engines = re.match(r"(hive|mapred|mapreduce|tez|spark|dfs|fs|yarn|io|orc|parquet)\.", name)
    if is_engines and name not in (*_FOLLOWED, *_FIXED) and not _is_sent(context.opened, name):
        result.message = f"{name} has no effect here." if context.embedded else f"{name} is not sent."
    else:
        result.message = f"Set {name}."


def add_jar(context: Context, statement: AddJar) -> None:
    context.result.message = "ADD JAR is passed over: sqlkit loads no code."


def applied(project: Project, settings: dict[str, str]) -> Project:
    """`project`, whose cluster gets the script's tuning."""
    if sent := {name: value for name, value in settings.items() if _is_sent(project, name)}:
        connection = project.connection(project.connection_name)
        merged = {**connection.engine_settings, **sent}
        project.connections[project.connection_name] = replace(connection, settings=merged)
    return project


def _is_sent(project: Project, name: str) -> bool:
    speaks_hiveql = project.connection(project.connection_name).engine in ("hive", "spark")
    return speaks_hiveql and bool(_TUNING.fullmatch(name))
