"""Parse a script for one date. As in Hive, its dates are put in as text, before the SQL is read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.parsing.parse import PARAMETER
from sqlkit.sql.parsing.script_reader import VARIABLE, SourceStatement, split_script, strip_comments
from sqlkit.sql.scripts.script import Script
from sqlkit.sql.scripts.statements import CreateTable, Drop, Statement
from sqlkit.sql.tables import full_name

CLOCK_DAY, CLOCK_TIME = "sqlkit_clock_day", "sqlkit_clock_time"
"""The derived dates that stand in for the clock."""

_TEMPORARY = "_sqlkit_temporary"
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
                    _drop_random_layout(tree)
                    _fix_clock(tree, dates)
        return _rename_shadowing_tables(statements)


def _rename_shadowing_tables(statements: Statements) -> Statements:
    """Give a temporary table a name of its own, if the script also uses a lasting table of its name."""
    lasting = set[str]()
    for statement, read, written in _with_temporary_tables(statements):
        query, like = statement.select_query, vars(statement).get("like")
        lasting |= {*(table_names(query) if query else ()), *filter(None, [like])} - read
        if statement.target and not isinstance(statement, Drop):
            lasting |= {statement.target} - written
    renamed = []
    for statement, read, written in _with_temporary_tables(statements):
        query = statement.select_query
        for reference in list(table_references(query)) if query else ():
            if (name := full_name(reference)) in read & lasting:
                build.replace_table(reference, name + _TEMPORARY)
        if isinstance(statement, CreateTable) and statement.like in read & lasting:
            statement = replace(statement, like=f"{statement.like}{_TEMPORARY}")
        if statement.target in written & lasting:
            name = f"{statement.target}{_TEMPORARY}"
            table = replace(statement.table, name=name) if isinstance(statement, CreateTable) else name
            statement = type(statement)(**{**vars(statement), "table": table})
        renamed.append(statement)
    return [(source, statement) for (source, _), statement in zip(statements, renamed, strict=True)]


def _with_temporary_tables(statements: Statements) -> Iterator[tuple[Statement, set[str], set[str]]]:
    """Yield each statement with the temporary tables that it can read, and those that it can write."""
    temporary = set[str]()
    for _, statement in statements:
        is_new = isinstance(statement, CreateTable) and statement.temporary
        after = temporary | {statement.target or ""} if is_new else temporary
        yield statement, temporary, after
        temporary = after - {statement.table} if isinstance(statement, Drop) else after


def _drop_random_layout(query: exp.Expr) -> None:
    """Remove a final DISTRIBUTE BY rand(). Without a LIMIT it only spreads the rows over files."""
    clause = None if query.args.get("limit") else query.args.get("distribute")
    if clause and any(find_nondeterminism(clause)):
        clause.pop()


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
