"""A table as a cluster describes it, and whether sqlkit can write it safely."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.sql.text_rule import TextRule
from sqlkit.sql.types import type_name

# The formats that give back what was put in, apart from `unstorable_condition`.
_WRITTEN_FORMATS = ("orc", "parquet", "textfile", "sequencefile", "rcfile", "avro", "json")


@dataclass(frozen=True)
class StoredTable(Table):
    type_names: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The engine's own name of each column's type, by the column's name in lower case."""
    view: bool = False
    view_query: str = ""
    """A view's SELECT, as Spark describes it."""
    escapes: bool = False
    """The text format has an escape character, so a value can hold the delimiter."""
    native: bool = False
    """It is a Spark data source table, which Spark empties before it writes."""
    purged: bool = False
    """It is external in name only, as Hive 4 makes tables: it owns its files, so `external` is false."""

    @property
    def transactional(self) -> bool:
        return self.properties.get("transactional", "").lower() == "true"

    def differences(self, defined: Table) -> list[str]:
        differences = []
        for column in defined.columns:
            if not (stored := self.find(column.name)):
                differences.append(f"it has no column {column.name}")
            elif (ours := type_name(column.type).lower()) != type_name(stored.type).lower():
                type_text = self.type_names[column.name.lower()]
                differences.append(
                    f"{column.name} is {type_text} there, but {ours.replace('`', '')} in tables/"
                )
        if _lower(self.partition_by) != _lower(defined.partition_by):
            theirs, ours = (", ".join(t.partition_by) or "nothing" for t in (self, defined))
            differences.append(f"it is partitioned by {theirs}, but by {ours} in tables/")
        return differences

    def write_problems(self, defined: Table) -> list[str]:
        """List the reasons why a write could lose data."""
        extra = [name for name in self.names if not defined.find(name)]
        padded = [
            name for name, type_text in self.type_names.items() if type_text.lower().startswith("char(")
        ]
        reasons = {
            "it is a view": self.view,
            "it is external, so a write would destroy files that someone else put there (to allow that, "
            "set overwrite_external in its mapping)": self.external and not defined.overwritable,
            "it skips lines of each file, and would skip rows": any(
                re.fullmatch(r"skip.(header|footer).line.count", name) and value.strip("0 ")
                for name, value in self.properties.items()
            ),
            f"its format is {self.stored_as}": not self.view and self.stored_as not in _WRITTEN_FORMATS,
            f"a write would blank {', '.join(extra)}, which tables/ does not define": extra,
            f"{', '.join(padded)} is of type char, which pads values": padded,
        }
        return [*(reason for reason, applies in reasons.items() if applies), *self.differences(defined)]

    def unstorable_condition(self) -> exp.Expr | None:
        """Return a condition for the rows that this table cannot hold exactly, if there can be any."""
        tests: list[exp.Expr] = []
        # A sequence file stores each row with its length, so a line break does no harm there.
        rule = TextRule(
            self.text_format, line_breaks=self.stored_as == "textfile", delimiters=not self.escapes
        )
        for column in self.columns:
            if not pa.types.is_string(column.type):
                continue
            value = build.column(column.name)
            if longest := re.fullmatch(r"varchar\((\d+)\)", self.type_names[column.name.lower()], re.I):
                tests.append(exp.Length(this=value.copy()) > int(longest[1]))
            if self.stored_as in ("textfile", "sequencefile") and column.name not in self.partition_by:
                tests += rule.conditions(value)
        return build.any_of(tests) if tests else None


def _lower(names: tuple[str, ...]) -> list[str]:
    return [name.lower() for name in names]
