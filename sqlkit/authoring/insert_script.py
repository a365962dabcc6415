"""Read a Hive script: its one INSERT OVERWRITE, and what the statements around it mean for that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from sqlglot import exp

from sqlkit.authoring.statements import Statement, line_of, split
from sqlkit.authoring.variables import VARIABLE, Variables, fill_in
from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.parsing.parse import parse_script
from sqlkit.sql.parsing.user_sql import parse_user_sql
from sqlkit.sql.tables import DEFAULT_DATABASE, Table

PARTITION = "sqlkit_partition"
"""The name of the partition's variable, until the target's column is known."""

_SET = re.compile(r"(?is)set ([^=\s]+) ?= ?(.*)")
_USE = re.compile(r"(?i)use `?(\w+)`?")
_HARMLESS = re.compile(r"(?i)(analyze|msck|refresh|show|desc|describe|create (database|schema)|set [^=]*$)\b")
_CREATE = re.compile(r"(?i)create (external )?table\b")
_INSERT = re.compile(r"(?is)(with\b.*?\b)?insert\b")
_PARTITION_CLAUSE = re.compile(
    r"(?is)\binsert (?:overwrite|into) [^(]*?\bpartition ?\(([^)]*)\)( ?if not exists)?"
)
_CHANGES_ROWS = re.compile(
    r"(?i)time\.?zone|\.ansi\.|\.legacy\.|casesensitive|variable\.substitute$|position\.alias|"
    r"escapedstringliterals|storeassignment|default\.nulls|default\.partition\.name|decimaloperations"
)
_CAUSES = {
    r"from\b": "FROM comes before INSERT. Make one script for each target, as INSERT OVERWRITE ... SELECT.",
    r"add\b|create (temporary )?(function|macro)": "a task can use only the engine's own functions.",
    r"create\b": "a task is one SELECT. Make this step a WITH, or a task of its own.",
    r"#|hive\b|beeline\b|spark-sql\b": "this is a shell script. Save its SQL in a file of its own.",
    "": "a task only replaces its target's rows. If that makes this statement needless, remove it.",
}


@dataclass
class Script:
    origin: str
    description: str
    insert: exp.Insert = field(init=False)
    line: int = 0
    """That of the INSERT."""
    created: dict[str, tuple[Table, int]] = field(default_factory=dict)
    variable: str | None = None
    """What the script calls the partition."""
    example: str | None = None
    """The value to which the script sets it."""
    in_quotes: bool = False
    notes: list[str] = field(default_factory=list)

    def error(self, place: exp.Expr | int, cause: object) -> InputError:
        line = place if isinstance(place, int) else max(line_of(place), self.line)
        return InputError(f"{self.origin}, line {line}: {cause}")


def read_script(text: str, origin: str, given: Mapping[str, str], settings: Mapping[str, str]) -> Script:
    """`settings` are the connection's own, which a SET may repeat."""
    heading = takewhile(lambda line: line.startswith("--"), map(str.strip, text.strip().splitlines()))
    script = Script(origin, next(filter(None, (line.strip("-=*# ") for line in heading)), ""))
    variables, database = Variables(given, origin), DEFAULT_DATABASE
    if text.startswith("#!"):
        raise script.error(1, _cause("#"))
    for statement in split(text, origin):
        try:
            if setting := _SET.fullmatch(statement.code):
                _set(script, variables, setting[1], setting[2], settings)
                continue
            code, expanded = variables.expand(statement.code), variables.expand(statement.text)
        except InputError as error:
            raise script.error(statement.line, error) from None
        statement = Statement(statement.line, expanded, code)
        if _HARMLESS.match(code):
            script.notes.append(f"Line {statement.line} changes no row, and is left out: {_start(code)}")
        elif _INSERT.match(code):
            _read_insert(script, variables, statement, database)
        elif code.lower().startswith("use ") or _CREATE.match(code):
            for name, line, _ in variables.uses(expanded) if VARIABLE.search(code) else ():
                raise script.error(line, f"${{{name}}} has no value. Give it one with --var {name}=VALUE.")
            if used := _USE.fullmatch(code):
                database = used[1].lower()
            else:
                _read_create(script, statement, database)
        else:
            raise script.error(statement.line, f"'{_start(code)}': {_cause(code)}")
    if not script.line:
        raise script.error(1, "it has no INSERT OVERWRITE TABLE ... SELECT.")
    return script


def _set(script: Script, variables: Variables, name: str, value: str, settings: Mapping[str, str]) -> None:
    if "\n" in value or re.search(r"(?i) (set \S+ ?=|insert (overwrite|into) |use \w)", value):
        raise InputError("this SET seems to lack its semicolon.")
    variables.assign(name, value)
    key = name.removeprefix("hiveconf:")
    if not re.match(r"(?i)(hive|mapred|mapreduce|spark|tez|io|dfs|parquet|orc|yarn)\.", key):
        return
    if settings.get(key, "").lower() == value.lower():
        return
    if _CHANGES_ROWS.search(key):
        raise InputError(
            f"{key} can change the rows, and a task has no settings of its own. Put it under the "
            "connection's settings in sqlkit.toml, or remove it."
        )
    script.notes.append(f"SET {key} is left out. If the job needs it, add it to the connection's settings.")


def _read_create(script: Script, statement: Statement, database: str) -> None:
    [tree] = parse_script(statement.text, script.origin)
    if not isinstance(tree, exp.Create) or not isinstance(tree.this, exp.Schema) or tree.expression:
        raise script.error(statement.line, f"'{_start(statement.code)}': {_cause(statement.code)}")
    _qualify(tree.this.this, database)
    try:
        [table] = parse_tables(tree.sql("hive"), script.origin)
    except InputError as error:
        raise script.error(statement.line, str(error).removeprefix(f"{script.origin}, ")) from None
    script.created.setdefault(table.name, (_with_class_format(table, tree), statement.line))


def _with_class_format(table: Table, create: exp.Create) -> Table:
    """SHOW CREATE TABLE gives the format as Java classes, and the delimiter as a property."""
    classes = create.find(exp.InputOutputFormat)
    if classes and (named := re.search("orc|parquet|avro|sequencefile|rcfile", classes.sql().lower())):
        table = replace(table, stored_as=named[0])
    marks = replace(table.text_format, fields=table.properties.get("field.delim", table.text_format.fields))
    return replace(table, text_format=marks)


def _read_insert(script: Script, variables: Variables, statement: Statement, database: str) -> None:
    if script.line:
        raise script.error(statement.line, "this is a second INSERT. Make one script, and task, for each.")
    script.line, clause = statement.line, _PARTITION_CLAUSE.search(statement.code)
    if clause and clause[2]:
        raise script.error(script.line, "IF NOT EXISTS keeps an old partition, which a run would replace.")
    text = _with_parameter(script, variables, statement.text, clause[1] if clause else None)
    [insert] = parse_user_sql(text, script.origin)
    if not isinstance(insert, exp.Insert) or isinstance(insert.this, exp.Directory):
        raise script.error(script.line, "only INSERT OVERWRITE TABLE ... SELECT can become a task.")
    faults = {
        "INSERT INTO adds rows on every run, but a task replaces them. If the partition should hold just "
        "these rows, write INSERT OVERWRITE.": not insert.args.get("overwrite"),
        "a list of columns is not read. Give all of them, in order.": not isinstance(insert.this, exp.Table),
        "a task's rows come from a SELECT. Load fixed ones.": not isinstance(insert.expression, exp.Query),
    }
    if cause := next((cause for cause, found in faults.items() if found), None):
        raise script.error(script.line, cause)
    query = insert.expression.unnest()
    if steps := insert.args.get("with_"):
        steps.set("expressions", [*steps.expressions, *query.ctes])
        query.set("with_", steps.pop())
    insert.set("expression", query)
    for table in (insert.this, *table_references(query)):
        _qualify(table, database)
    script.insert = insert


def _with_parameter(script: Script, variables: Variables, text: str, clause: str | None) -> str:
    """`text` with one variable left at most: the partition's."""
    uses = list(variables.uses(text))
    used = list(dict.fromkeys(name for name, _, _ in uses))
    unset = [name for name in used if name not in variables.dates]
    in_names = dict(variables.in_names(text))
    if clause is not None:
        dynamic = [name for name in unset if name not in in_names] or (used if len(used) == 1 else [])
        candidates = VARIABLE.findall(clause) or ([] if "=" in clause else dynamic)
        script.variable = next(iter(candidates), None)
    if clause is not None and not script.variable and len(used) > 1 and not unset:
        raise script.error(
            script.line, f"of {' and '.join(used)}, all but the partition need a --var NAME=VALUE."
        )
    for name, line, _ in uses:
        if name in unset and name != script.variable:
            same = f", or --var '{name}=${{{script.variable}}}' if it is the partition too"
            advice = same if script.variable and name not in in_names else ""
            raise script.error(
                line, f"${{{name}}} has no value in a run. Fix it with --var {name}=VALUE{advice}."
            )
    if script.variable in in_names:
        raise script.error(in_names[script.variable], "the partition cannot be part of a name or a number.")
    script.example = variables.dates.get(script.variable or "")
    script.in_quotes = any(quoted for name, _, quoted in uses if name == script.variable)
    fixed = {name: variables.dates[name] for name in used if name != script.variable}
    script.notes += [f"${{{name}}} is {value} in every run." for name, value in fixed.items()]
    return fill_in(text, {**fixed, script.variable or "": f"${{{PARTITION}}}"})


def _qualify(table: exp.Table, database: str) -> None:
    if not table.db and database != DEFAULT_DATABASE:
        table.set("db", exp.to_identifier(database))


def _cause(code: str) -> str:
    return next(cause for start, cause in _CAUSES.items() if re.match(start, code, re.IGNORECASE))


def _start(code: str) -> str:
    return " ".join(code.split()[:4])[:80]
