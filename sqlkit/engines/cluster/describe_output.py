"""Parse the output of DESCRIBE FORMATTED, on Hive and on Spark."""

import re
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from sqlkit.engines.cluster.results import parse_result_type
from sqlkit.engines.cluster.stored_table import StoredTable
from sqlkit.sql.tables import Buckets, Column, TextFormat
from sqlkit.sql.types import SIZED_TEXT

_NO_COMMENT = ("None", "from deserializer")
_FORMATS = {
    "orcserde": "orc",
    "parquet": "parquet",
    "avro": "avro",
    "json": "json",
    "columnarserde": "rcfile",
    "lazysimpleserde": "textfile",
}


def read_description(name: str, rows: Sequence[Sequence[Any]]) -> StoredTable:
    type_names: dict[str, str] = {}
    comments: dict[str, str] = {}
    partition_by: list[str] = []
    facts: dict[str, str] = {}
    properties: dict[str, str] = {}
    section = "columns"
    for row in rows:
        first, second, third = ((cell or "").strip(" ") for cell in row)
        if first.startswith("#"):
            section = section if first == "# col_name" else first.lower()
        elif first and section in ("columns", "# partition information"):
            type_names[first.lower()] = second
            comments[first.lower()] = "" if third in _NO_COMMENT else third
            partition_by += [first.lower()] if section != "columns" else []
        elif first:
            facts[first.rstrip(":").lower()] = second
        elif second:
            # Hive pads its values, and escapes them as Java does.
            properties[second] = third.encode("ascii", "backslashreplace").decode("unicode_escape")
    for text in (facts.get("table properties", ""), facts.get("storage properties", "")):
        properties |= dict(re.findall(r"([\w.]+)=(.*?)(?=, [\w.]+=|\]\Z)", text, re.DOTALL))
    kind, provider = facts.get("table type") or facts.get("type", ""), facts.get("provider", "hive").lower()
    names = [*(column for column in type_names if column not in partition_by), *partition_by]
    purged = "EXTERNAL" in kind and properties.get("external.table.purge", "").lower() == "true"
    return StoredTable(
        name,
        tuple(parse_column(column, type_names[column], comments[column], "hive") for column in names),
        tuple(partition_by),
        comment=properties.get("comment") or facts.get("comment", ""),
        buckets=_buckets(facts),
        stored_as=_file_format(facts) if provider == "hive" else provider,
        text_format=TextFormat(
            fields=_delimiter(properties), null=properties.get("serialization.null.format", TextFormat.null)
        ),
        external="EXTERNAL" in kind and not purged,
        location=facts.get("location"),
        properties=properties,
        type_names=type_names,
        view="VIEW" in kind,
        view_query=facts.get("view text", ""),
        escapes="escape.delim" in properties,
        native=provider != "hive",
        purged=purged,
    )


def parse_column(name: str, type_text: str, comment: str, dialect: str) -> Column:
    """Return a column from its described type. A char or varchar keeps a length only if Hive allows it."""
    if "uniontype<" in type_text:
        # Hive sends a union as text.
        return Column(name, parse_result_type(type_text, dialect), comment, type_text)
    sized = re.fullmatch(r"(?i)(var)?char\((\d+)\)", type_text)
    known = sized and 0 < int(sized[2]) <= SIZED_TEXT[exp.DType.VARCHAR if sized[1] else exp.DType.CHAR]
    return Column(name, parse_result_type(type_text, dialect), comment, type_text.lower() if known else "")


def _buckets(facts: dict[str, str]) -> Buckets | None:
    if not (count := facts.get("num buckets", "")).isdecimal() or not int(count):
        return None
    # Hive says Order(col:id, order:1), and Spark `id`.
    order = facts.get("sort columns", "")
    sorted_by = [(name, way == "0") for name, way in re.findall(r"col:(\w+), order:(\d)", order)]
    sorted_by += [(name, False) for name in re.findall(r"`(\w+)`", order)]
    return Buckets(tuple(re.findall(r"\w+", facts.get("bucket columns", ""))), int(count), tuple(sorted_by))


def _file_format(facts: dict[str, str]) -> str:
    serde = facts.get("serde library", "").rpartition(".")[2].lower()
    stored_as = next((name for keyword, name in _FORMATS.items() if keyword in serde), serde)
    return (
        "sequencefile"
        if stored_as == "textfile" and "SequenceFile" in facts.get("inputformat", "")
        else stored_as
    )


def _delimiter(properties: dict[str, str]) -> str:
    delimiter = properties.get("field.delim", properties.get("serialization.format", "1"))
    # A number is a character's code, and a space is lost in the padding.
    return chr(int(delimiter)) if delimiter.isdecimal() else delimiter[:1] or " "
