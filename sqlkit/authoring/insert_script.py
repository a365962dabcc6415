"""Read a Hive script for the importer: its one INSERT OVERWRITE, and the SET, USE and CREATE around it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import cast

from sqlglot import exp

from sqlkit.authoring.name_resolution import line_of
from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.parsing.parse import COMMENT, parse_script
from sqlkit.sql.parsing.script_reader import (
    QUOTED,
    VARIABLE,
    SourceStatement,
    Variables,
    read_statements,
)
from sqlkit.sql.parsing.user_sql import parse_user_sql
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import DEFAULT_DATABASE, Table

PARTITION_VARIABLE = "sqlkit_partition"
"""The temporary name of the partition's variable, until the target's partition column is known."""

_USUAL_FORMATS = ("yyyy-MM-dd", "yyyyMMdd", "yyyy/MM/dd", "yyyy-MM", "yyyyMM", "yyyy")
_NAMESPACE = re.compile(r"^hive(var|conf):")
_SHELL_VARIABLE = re.compile(r"\$[A-Za-z_]\w*|\$\[[A-Za-z][^]]*\]|\$\(|\{\{\s*[A-Za-z_].*?\}\}")
_QUOTED_OR_VARIABLE = re.compile(rf"{COMMENT}|(?P<quoted>{QUOTED})|{VARIABLE.pattern}", re.DOTALL)
_USE = re.compile(r"(?i)use `?(\w+)`?")
_HARMLESS = re.compile(r"(?i)(analyze|msck|refresh|show|desc|describe|create (database|schema)|set [^=]*$)\b")
_CREATE = re.compile(r"(?i)create (external )?table\b")
_INSERT = re.compile(r"(?is)(with\b.*?\b)?insert\b")
# This clause is read as text: it says which variable is the partition, and the others must be substituted
# before the statement can be parsed.
_PARTITION_CLAUSE = re.compile(
    r"(?is)\binsert (?:overwrite|into) [^(]*?\bpartition ?\(([^)]*)\)( ?if not exists)?"
)
_SETTINGS_THAT_CHANGE_ROWS = re.compile(
    r"(?i)time\.?zone|\.ansi\.|\.legacy\.|casesensitive|variable\.substitute$|position\.alias|"
    r"escapedstringliterals|storeassignment|default\.nulls|default\.partition\.name|decimaloperations"
)
# Why a statement cannot be part of a task, by how it starts.
_REFUSALS = {
    r"from\b": "FROM comes before INSERT. Make one script for each target, as INSERT OVERWRITE ... SELECT.",
    r"add\b|create (temporary )?(function|macro)": "a task can use only the engine's own functions.",
    r"create\b": "a task is one SELECT. Make this step a WITH, or a task of its own.",
    r"#|hive\b|beeline\b|spark-sql\b": "this is a shell script. Save its SQL in a file of its own.",
    "": "a task only replaces its target's rows. If that makes this statement needless, remove it.",
}


@dataclass
class InsertScript:
    """The parts of a script that `read_insert_script` finds. `import_script` makes a task from it."""

    file: str
    description: str
    insert: exp.Insert = field(init=False)
    line: int = 0
    """The line of the INSERT."""
    created_tables: dict[str, tuple[Table, int]] = field(default_factory=dict)
    """Each table that the script creates, with the line of its CREATE TABLE."""
    partition_example: str | None = None
    """The value to which the script sets the partition's variable."""
    partition_in_quotes: bool = False
    """Whether that variable is used inside quotes anywhere."""
    notes: list[str] = field(default_factory=list)

    def error(self, place: exp.Expr | int, message: str) -> InputError:
        line = place if isinstance(place, int) else max(line_of(place), self.line)
        return InputError(message, file=self.file, line=line)


class _ImportVariables(Variables):
    """Lenient variables, which `--var` overrides, and which are not substituted if they hold a date."""

    def __init__(self, script: str, overrides: Mapping[str, str]) -> None:
        super().__init__(script, lenient=True)
        self._overrides = {_bare_name(name): " ".join(text.splitlines()) for name, text in overrides.items()}
        self.dates: dict[str, str] = {}
        """The variables that the script sets to a date. Any of them may turn out to be the partition."""

    def apply(self, statement: SourceStatement) -> SourceStatement:
        # A value of several lines would shift the line numbers of the statements that use it.
        one_line = replace(statement, text=statement.code)
        if not (setting := one_line.setting):
            return super().apply(statement)
        name, value = _bare_name(setting.name), setting.value or ""
        if name in self._overrides or not guess_period(date := value.strip("'\"")):
            return super().apply(one_line)
        if self.dates.setdefault(name, date) != date:
            raise statement.error(f"{name} is set to two dates. Keep one.")
        self.values[setting.name] = value.replace(date, f"${{{name}}}")
        return one_line

    def expand(self, name: str) -> str:
        """Return the text that replaces `${name}`. The variables left in it lose their namespace."""
        text = self._overrides.get(_bare_name(name), super().expand(name.strip()))
        return VARIABLE.sub(lambda match: f"${{{_bare_name(match[1])}}}", text)


@dataclass(frozen=True)
class _VariableUse:
    name: str
    line: int
    in_quotes: bool
    in_name: bool
    """Whether it is part of a name or of a number, where a parameter is not possible."""


def guess_period(value: str) -> Period | None:
    """Return the first usual date format that `value` matches, if any."""
    return next((period for period in map(Period, _USUAL_FORMATS) if period.matches(value)), None)


def read_insert_script(
    text: str, file: str, overrides: Mapping[str, str], engine_settings: Mapping[str, str]
) -> InsertScript:
    """Read a script. `overrides` are the values of `--var`, and `engine_settings` are the connection's."""
    heading = takewhile(lambda line: line.startswith("--"), map(str.strip, text.strip().splitlines()))
    script = InsertScript(file, next(filter(None, (line.strip("-=*# ") for line in heading)), ""))
    variables, database = _ImportVariables(text, overrides), DEFAULT_DATABASE
    if text.startswith("#!"):
        raise script.error(1, _refusal_reason("#"))
    for statement in read_statements(text, file, "quotes", variables):
        code = statement.code
        if (setting := statement.setting) and setting.value is not None:
            _read_set(script, statement.line, setting.name, setting.value, engine_settings)
        elif _HARMLESS.match(code):
            script.notes.append(
                f"Line {statement.line} changes no row, and is left out: {_first_words(code)}"
            )
        elif _INSERT.match(code):
            _read_insert(script, statement, variables.dates, database)
        elif code.lower().startswith("use ") or _CREATE.match(code):
            for use in _variable_uses(statement) if VARIABLE.search(code) else ():
                raise script.error(
                    use.line, f"${{{use.name}}} has no value. Give it one with --var {use.name}=VALUE."
                )
            if match := _USE.fullmatch(code):
                database = match[1].lower()
            else:
                _read_create(script, statement, database)
        else:
            raise _unsupported(script, statement)
    if not script.line:
        raise script.error(1, "it has no INSERT OVERWRITE TABLE ... SELECT.")
    return script


def _read_set(
    script: InsertScript, line: int, name: str, value: str, engine_settings: Mapping[str, str]
) -> None:
    if "\n" in value or re.search(r"(?i) (set \S+ ?=|insert (overwrite|into) |use \w)", value):
        raise script.error(line, "this SET seems to lack its semicolon.")
    if not re.match(r"(?i)(hive|mapred|mapreduce|spark|tez|io|dfs|parquet|orc|yarn)\.", name):
        return
    if engine_settings.get(name, "").lower() == value.lower():
        return
    if _SETTINGS_THAT_CHANGE_ROWS.search(name):
        raise script.error(
            line,
            f"{name} can change the rows, and a task has no settings of its own. Put it under the "
            "connection's settings in sqlkit.toml, or remove it.",
        )
    script.notes.append(f"SET {name} is left out. If the job needs it, add it to the connection's settings.")


def _read_create(script: InsertScript, statement: SourceStatement, database: str) -> None:
    [tree] = parse_script(statement.padded_text, script.file)
    if not isinstance(tree, exp.Create) or not isinstance(tree.this, exp.Schema) or tree.expression:
        raise _unsupported(script, statement)
    _qualify(tree.this.this, database)
    try:
        [table] = parse_tables(tree.sql("hive"), script.file)
    except InputError as error:
        raise script.error(statement.line, error.message) from error
    script.created_tables.setdefault(table.name, (_with_class_format(table, tree), statement.line))


def _with_class_format(table: Table, create: exp.Create) -> Table:
    """Read the format as SHOW CREATE TABLE prints it: Java classes, and the delimiter as a property."""
    classes = create.find(exp.InputOutputFormat)
    if classes and (match := re.search("orc|parquet|avro|sequencefile|rcfile", classes.sql().lower())):
        table = replace(table, stored_as=match[0])
    delimiter = table.properties.get("field.delim", table.text_format.fields)
    return replace(table, text_format=replace(table.text_format, fields=delimiter))


def _read_insert(
    script: InsertScript, statement: SourceStatement, dates: Mapping[str, str], database: str
) -> None:
    if script.line:
        raise script.error(statement.line, "this is a second INSERT. Make one script, and task, for each.")
    script.line, clause = statement.line, _PARTITION_CLAUSE.search(statement.code)
    if clause and clause[2]:
        raise script.error(script.line, "IF NOT EXISTS keeps an old partition, which a run would replace.")
    text = _substitute_dates(script, statement, dates, clause[1] if clause else None)
    [insert] = parse_user_sql(text, script.file)
    if not isinstance(insert, exp.Insert) or isinstance(insert.this, exp.Directory):
        raise script.error(script.line, "only INSERT OVERWRITE TABLE ... SELECT can become a task.")
    if not insert.args.get("overwrite"):
        raise script.error(
            script.line,
            "INSERT INTO adds rows on every run, but a task replaces them. If the partition should hold just "
            "these rows, write INSERT OVERWRITE.",
        )
    if not isinstance(insert.this, exp.Table):
        raise script.error(script.line, "a list of columns is not supported. Select all of them, in order.")
    if not isinstance(insert.expression, exp.Query):
        raise script.error(script.line, "a task's rows come from a SELECT. Load fixed rows from a file.")
    query = cast(exp.Query, insert.expression.unnest())
    if ctes := insert.args.get("with_"):
        ctes.set("expressions", [*ctes.expressions, *query.ctes])
        query.set("with_", ctes.pop())
    insert.set("expression", query)
    for table in (insert.this, *table_references(query)):
        _qualify(table, database)
    script.insert = insert


def _substitute_dates(
    script: InsertScript, statement: SourceStatement, dates: Mapping[str, str], partition_clause: str | None
) -> str:
    """Find the partition's variable, and return the INSERT with that as its only variable."""
    uses = list(_variable_uses(statement))
    names = list(dict.fromkeys(use.name for use in uses))
    unset = [name for name in names if name not in dates]
    in_names = {use.name: use.line for use in uses if use.in_name}
    partition = ""
    if partition_clause is not None:
        dynamic = [name for name in unset if name not in in_names] or (names if len(names) == 1 else [])
        candidates = VARIABLE.findall(partition_clause) or ([] if "=" in partition_clause else dynamic)
        partition = next(iter(candidates), "")
        if not partition and len(names) > 1 and not unset:
            raise script.error(
                script.line, f"of {' and '.join(names)}, all but the partition need a --var NAME=VALUE."
            )
    for use in uses:
        if (name := use.name) in unset and name != partition:
            message = f"${{{name}}} has no value in a run. Give it one with --var {name}=VALUE"
            if partition and name not in in_names:
                message += f", or --var '{name}=${{{partition}}}' if it is the partition too"
            raise script.error(use.line, f"{message}.")
    if partition in in_names:
        raise script.error(in_names[partition], "the partition cannot be part of a name or a number.")
    script.partition_example = dates.get(partition)
    script.partition_in_quotes = any(use.in_quotes for use in uses if use.name == partition)
    fixed = {name: dates[name] for name in names if name != partition}
    script.notes += [f"${{{name}}} is {value} in every run." for name, value in fixed.items()]
    values = {**fixed, partition: f"${{{PARTITION_VARIABLE}}}"}
    return VARIABLE.sub(lambda match: values.get(match[1], match[0]), statement.padded_text)


def _variable_uses(statement: SourceStatement) -> Iterator[_VariableUse]:
    """Yield the variables that are left in a statement, outside its comments."""
    text, line, previous_start = statement.text, statement.line, 0
    for match in _QUOTED_OR_VARIABLE.finditer(text):
        start, end = match.span()
        line, previous_start = line + text.count("\n", previous_start, start), start
        if quoted := match["quoted"]:
            is_name = quoted.startswith("`")
            if not is_name and (foreign := _SHELL_VARIABLE.search(quoted)):
                message = (
                    f"{foreign[0]} looks like a variable of a shell or a scheduler. Write it as ${{name}}."
                )
                raise InputError(message, file=statement.file, line=line)
            yield from (_VariableUse(name, line, True, is_name) for name in VARIABLE.findall(quoted))
        elif name := match[2]:
            neighbours = text[start - 1 : start] + text[end : end + 1]
            yield _VariableUse(name, line, False, bool(re.search(r"[\w.$}]", neighbours)))


def _bare_name(name: str) -> str:
    return _NAMESPACE.sub("", name.strip())


def _qualify(table: exp.Table, database: str) -> None:
    if not table.db and database != DEFAULT_DATABASE:
        table.set("db", exp.to_identifier(database))


def _unsupported(script: InsertScript, statement: SourceStatement) -> InputError:
    return script.error(
        statement.line, f"'{_first_words(statement.code)}': {_refusal_reason(statement.code)}"
    )


def _refusal_reason(code: str) -> str:
    return next(reason for start, reason in _REFUSALS.items() if re.match(start, code, re.IGNORECASE))


def _first_words(code: str) -> str:
    return " ".join(code.split()[:4])[:80]
