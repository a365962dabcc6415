"""Parse a script for one date. As in Hive, its dates are put in as text, before the SQL is read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.parsing.parse import PARAMETER
from sqlkit.sql.parsing.script_reader import VARIABLE, SourceStatement, split_script, strip_comments
from sqlkit.sql.scripts.script import Script
from sqlkit.sql.scripts.statements import Statement

CLOCK_DAY, CLOCK_TIME = "sqlkit_clock_day", "sqlkit_clock_time"
"""The derived dates that stand in for the clock."""

Statements = list[tuple[SourceStatement, Statement]]


@dataclass(frozen=True)
class ScriptFile:
    """The text of script.sql or first_load.sql."""

    origin: str
    text: str

    @cached_property
    def code(self) -> list[str]:
        """Its statements without comments and layout."""
        return [statement.code for statement in split_script(self.text, self.origin)]

    def parse(self, dates: Mapping[str, str]) -> Statements:
        """Return the statements with these dates, whose names are in lower case."""

        def substitute(match: re.Match[str]) -> str:
            return dates.get(re.sub("^(hivevar|hiveconf):", "", match[1]).lower(), match[0])

        script = Script(VARIABLE.sub(substitute, self.text), self.origin, [], "", {})
        for source in script.statements():
            for name in PARAMETER.findall(strip_comments(source.text))[:1]:
                raise source.error(
                    f"${{{name}}} has no value. In task.toml, name it as the date or under [dates]; "
                    "or give it one with SET hivevar:."
                )
        statements = script.parse({})
        for source, statement in statements:
            with source.locate_errors():
                for tree in (part for part in vars(statement).values() if isinstance(part, exp.Expr)):
                    _fix_clock(tree, dates)
        return statements


def _fix_clock(tree: exp.Expr, dates: Mapping[str, str]) -> None:
    """Replace each reading of the clock by the task's `clock`, and refuse all else that is not repeatable."""
    for node in list(tree.find_all(exp.Func)):
        name = (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()
        if node.expressions or name not in ("current_date", "current_timestamp", "now", "unix_timestamp"):
            continue
        if CLOCK_DAY not in dates:
            raise InputError(
                f"'{name}' reads the clock, so a backfill would differ from the day's own run. If the job "
                'runs on the day after its business date, say so in task.toml: clock = "+1 day".'
            )
        if name == "unix_timestamp":
            node.append("expressions", build.literal(dates[CLOCK_TIME]))
        elif name == "current_date":
            node.replace(exp.cast(build.literal(dates[CLOCK_DAY]), exp.DType.DATE))
        else:
            node.replace(exp.cast(build.literal(dates[CLOCK_TIME]), exp.DType.TIMESTAMP))
    for _, cause in find_nondeterminism(tree):
        raise InputError(cause)
