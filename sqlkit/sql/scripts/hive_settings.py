"""What a script may SET. Most settings only tune Hive; one that changes results is implemented or refused."""

import re

from sqlkit.errors import InputError, RefusedError
from sqlkit.sql.scripts.statements import Set

DYNAMIC_PARTITION, DYNAMIC_PARTITION_MODE = "hive.exec.dynamic.partition", "hive.exec.dynamic.partition.mode"
MAX_DYNAMIC_PARTITIONS = "hive.exec.max.dynamic.partitions"
_BOOLEAN = (DYNAMIC_PARTITION, "hive.lazysimple.extended_boolean_literal")
IMPLEMENTED = (*_BOOLEAN, DYNAMIC_PARTITION_MODE, MAX_DYNAMIC_PARTITIONS)
# sqlkit's results match Hive's only when these settings have these values.
FIXED = {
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
SAFE_TO_SEND = re.compile(
    r"(mapred|mapreduce)\.(job\.(queuename|queue\.name|name|priority|reduces)|reduce\.tasks"
    r"|(map|reduce)\.memory\.mb|(input\.fileinputformat\.)?(m..\.)?split\.\w*size)"
    r"|tez\.(queue\.name|grouping\..*)|hive\.(execution\.engine|tez\.container\.size|map\.aggr"
    r"|exec\.(parallel|reducers|max\.dynamic|mode\.local)\b.*|auto\.convert\..*|groupby\.skewindata"
    r"|optimize\.skewjoin|vectorized\.execution\..*|cbo\.enable)"
    r"|spark\.sql\.(shuffle\.partitions|autoBroadcastJoinThreshold|adaptive\..*)"
)
_SECRET_SETTING = re.compile(
    r"(?i)(\bset\s+[\w.:-]*(?:secret|passw(?:or)?d|token|credential|(?:access|account)[._]?key)"
    r"[\w.:-]*\s*=).*?(?=;?[ \t\r]*$)",
    re.MULTILINE,
)


def require_supported(setting: Set) -> None:
    name, value = setting.name, setting.value
    if value is None:
        return
    if name in _BOOLEAN and value.lower() not in ("true", "false"):
        raise InputError(f"{name} is true or false, not '{value}'.")
    if value.lower() != FIXED.get(name, value).lower():
        raise RefusedError(f"sqlkit answers as Hive does with {name}={FIXED[name]}, and cannot change it.")


def without_secrets(script: str) -> str:
    """Return a script for display. Jobs often SET an object store's keys, whose values are masked."""
    return _SECRET_SETTING.sub(r"\1***", script)
