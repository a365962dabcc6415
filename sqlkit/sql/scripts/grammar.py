"""Recognise a statement by its first keywords, and parse it.

sqlglot parses SELECT, INSERT, CREATE TABLE and views (see `from_ast.py`). The short statements are parsed
here, because sqlglot's grammar for them is not Hive's:

- It has no tree for SHOW, MSCK, ADD JAR, `WITH DBPROPERTIES`, `RECOVER PARTITIONS`, or an ALTER TABLE that
  adds several partitions. It fails on `DESCRIBE history`.
- It accepts what Hive refuses, and leaves no trace in the tree: `TRUNCATE t`, `LOAD DATA 'a' INTO t`.
- It cannot say that a semicolon is missing after USE or DROP.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from sqlkit.errors import InputError
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.from_ast import statements_from_ast
from sqlkit.sql.scripts.token_reader import TokenReader
from sqlkit.sql.tables import Column

_PARSED_BY_SQLGLOT = ("SELECT", "WITH", "FROM", "(", "INSERT", "CREATE", "ALTER")
_COMPARISONS = ("=", "<", "<=", ">", ">=", "<>", "!=")
_SUPPORTED = (
    "A script can SELECT, INSERT, LOAD DATA, CREATE, DROP, TRUNCATE, ALTER, SHOW, DESCRIBE, USE and SET."
)


def parse_statement(tokens: TokenReader) -> list[s.Statement]:
    """Return one statement, or one for each target of `FROM ... INSERT ... INSERT ...`."""
    for keywords, parse in _RULES.items():
        if tokens.accept(keywords):
            statement = parse(tokens)
            if not isinstance(statement, s.Set | s.AddJar | s.Ignored):
                tokens.expect_end()
            return [statement]
    if tokens.next.upper() not in _PARSED_BY_SQLGLOT:
        raise InputError(f"'{tokens.next[:40]}' starts no statement that sqlkit runs. {_SUPPORTED}")
    return statements_from_ast(tokens.parse_rest())


def _parse_explain(tokens: TokenReader) -> s.Statement:
    tokens.accept("EXTENDED")
    statements = statements_from_ast(tokens.parse_rest()) if tokens.next else []
    if len(statements) != 1 or (query := statements[0].select_query) is None:
        raise InputError("EXPLAIN takes one SELECT, or one statement that has a SELECT.")
    return s.Select(query, explain=True)


def _parse_set(tokens: TokenReader) -> s.Statement:
    if not (setting := tokens.source.setting) or not re.fullmatch(r"[\w.:-]+", setting.name):
        raise InputError("write SET name=value, or SET name to see a value.")
    return s.Set(setting.name, None if setting.value is None else tokens.bind_text(setting.value))


def _parse_add_jar(tokens: TokenReader) -> s.Statement:
    if not (path := tokens.source.text[tokens.offset :].strip().strip("'\"")):
        raise tokens.unexpected("the path of a jar")
    return s.AddJar(path)


def _parse_create_function(tokens: TokenReader) -> s.Statement:
    name = tokens.read_name()
    tokens.expect("AS")
    java_class, jars = tokens.read_string(), list[str]()
    while tokens.accept(", JAR" if jars else "USING JAR"):
        jars.append(tokens.read_string())
    return s.CreateFunction(name, java_class, jars)


def _parse_show_names(what: Literal["databases", "tables", "views"], tokens: TokenReader) -> s.Statement:
    names_database = what != "databases" and (tokens.accept("IN") or tokens.accept("FROM"))
    database = tokens.read_database() if names_database else tokens.database
    return s.ShowNames(what, database, tokens.read_string() if tokens.accept("LIKE") or tokens.next else "*")


def _parse_show_functions(tokens: TokenReader) -> s.Statement:
    if not tokens.next:
        return s.ShowFunctions("*")
    is_like, start = tokens.accept("LIKE"), tokens.offset
    pattern = tokens.read_name() if re.fullmatch(r"\w+", tokens.next) else tokens.read_string()
    # Without LIKE, Hive takes a regular expression. With it, Hive 2 takes *, and later versions %.
    if not is_like and not re.fullmatch(r"(\w|\||\.\*?)*", pattern):
        raise tokens.error("write SHOW FUNCTIONS LIKE, with * for any text and | between patterns.", start)
    return s.ShowFunctions(pattern.replace("%" if is_like else ".*", "*"))


def _parse_show_columns(tokens: TokenReader) -> s.Statement:
    if not tokens.accept("FROM"):
        tokens.expect("IN")
    return s.ShowTable("columns", tokens.read_table())


def _parse_describe(tokens: TokenReader) -> s.Statement:
    formatted = tokens.accept("FORMATTED") or tokens.accept("EXTENDED")
    start, table = tokens.offset, tokens.read_table()
    if tokens.next and table.rpartition(".")[2] in ("database", "schema", "function"):
        raise tokens.error("DESCRIBE takes a table or a view here.", start)
    if tokens.next:
        raise tokens.error("DESCRIBE takes no partition or column here; leave it out.")
    return s.ShowTable("formatted" if formatted else "describe", table)


def _parse_create_database(tokens: TokenReader) -> s.Statement:
    if_not_exists, name = tokens.accept("IF NOT EXISTS"), tokens.read_database()
    comment = tokens.read_string() if tokens.accept("COMMENT") else ""
    location = tokens.read_string() if tokens.accept("LOCATION") else None
    if tokens.accept("WITH DBPROPERTIES"):
        _parse_properties(tokens)
    return s.CreateDatabase(name, if_not_exists, comment, location)


def _parse_drop_database(tokens: TokenReader) -> s.Statement:
    if_exists, name = tokens.accept("IF EXISTS"), tokens.read_database()
    return s.DropDatabase(name, if_exists, not tokens.accept("RESTRICT") and tokens.accept("CASCADE"))


def _parse_drop(tokens: TokenReader, view: bool) -> s.Statement:
    if_exists, name = tokens.accept("IF EXISTS"), tokens.read_table()
    tokens.accept("PURGE")
    return s.Drop(name, view, if_exists)


def _parse_load_data(tokens: TokenReader) -> s.Statement:
    local = tokens.accept("LOCAL")
    tokens.expect("INPATH")
    path, overwrite = tokens.read_string(), tokens.accept("OVERWRITE")
    tokens.expect("INTO TABLE")
    return s.LoadData(tokens.read_table(), _parse_partition(tokens), path, local, overwrite)


def _parse_alter_table(tokens: TokenReader) -> s.Statement:
    table, start = tokens.read_table(), tokens.offset
    if tokens.accept("SET TBLPROPERTIES"):
        return s.SetProperties(table, _parse_properties(tokens))
    if tokens.accept("RECOVER PARTITIONS"):
        return s.RepairTable(table)
    if tokens.accept("RENAME TO"):
        return s.RenameTable(table, tokens.read_table())
    if tokens.accept("ADD COLUMNS"):
        columns = tokens.read_list(partial(_parse_column, tokens))
        _skip_cascade(tokens)
        return s.AddColumns(table, columns)
    if tokens.accept("CHANGE COLUMN") or tokens.accept("CHANGE"):
        return _parse_change_column(tokens, table)
    if tokens.accept("ADD"):
        if_not_exists, added = tokens.accept("IF NOT EXISTS"), []
        while spec := _parse_partition(tokens):
            added.append((spec, tokens.read_string() if tokens.accept("LOCATION") else None))
        if added:
            return s.AddPartitions(table, added, if_not_exists)
    elif tokens.accept("DROP"):
        tokens.accept("IF EXISTS")
        dropped = []
        while spec := _parse_partition(tokens, _COMPARISONS):
            dropped.append(spec)
            if not tokens.accept(","):
                tokens.accept("PURGE")
                return s.DropPartitions(table, dropped)
    raise tokens.error(
        "ALTER TABLE can only ADD COLUMNS, CHANGE COLUMN, RENAME TO, ADD PARTITION, DROP PARTITION and "
        "SET TBLPROPERTIES here.",
        start,
    )


def _parse_column(tokens: TokenReader) -> Column:
    column = tokens.read_column()
    return replace(column, comment=tokens.read_string()) if tokens.accept("COMMENT") else column


def _parse_change_column(tokens: TokenReader, table: str) -> s.Statement:
    old_name, column = tokens.read_name(), tokens.read_column()
    if has_comment := tokens.accept("COMMENT"):
        column = replace(column, comment=tokens.read_string())
    after = "" if tokens.accept("FIRST") else tokens.read_name() if tokens.accept("AFTER") else None
    _skip_cascade(tokens)
    return s.ChangeColumn(table, old_name, column, not has_comment, after)


def _skip_cascade(tokens: TokenReader) -> None:
    """A change always reaches the existing partitions, or rows written to them would lose its values."""
    if not tokens.accept("CASCADE"):
        tokens.accept("RESTRICT")


def _parse_partition(tokens: TokenReader, operators: tuple[str, ...] = ("=",)) -> s.PartitionSpec:
    """Parse `PARTITION (...)`, or return an empty list if that does not come next."""

    def read_term() -> s.PartitionTerm:
        column = tokens.read_name()
        if not (operator := next(filter(tokens.accept, operators), None)):
            raise tokens.unexpected(f"= and a value of {column}")
        return s.PartitionTerm(column, tokens.read_constant(), operator)

    return tokens.read_list(read_term) if tokens.accept("PARTITION") else []


def _parse_properties(tokens: TokenReader) -> dict[str, str]:
    def read_pair() -> tuple[str, str]:
        name = tokens.read_string()
        tokens.expect("=")
        return name, tokens.read_string()

    return dict(tokens.read_list(read_pair))


def _refuse(message: str, tokens: TokenReader) -> s.Statement:
    raise InputError(message)


# The first rule whose keywords match is used, so "SHOW" must come after "SHOW TABLES".
_RULES: dict[str, Callable[[TokenReader], s.Statement]] = {
    "EXPLAIN": _parse_explain,
    "USE": lambda tokens: s.Use(tokens.read_database()),
    "SET": _parse_set,
    "ADD JAR": _parse_add_jar,
    "CREATE TEMPORARY FUNCTION": _parse_create_function,
    "DROP TEMPORARY FUNCTION": lambda tokens: s.Ignored("DROP TEMPORARY FUNCTION"),
    "ANALYZE TABLE": lambda tokens: s.Ignored("ANALYZE TABLE"),
    "SHOW DATABASES": partial(_parse_show_names, "databases"),
    "SHOW SCHEMAS": partial(_parse_show_names, "databases"),
    "SHOW TABLES": partial(_parse_show_names, "tables"),
    "SHOW VIEWS": partial(_parse_show_names, "views"),
    "SHOW PARTITIONS": lambda tokens: s.ShowPartitions(tokens.read_table(), _parse_partition(tokens)),
    "SHOW CREATE TABLE": lambda tokens: s.ShowTable("create", tokens.read_table()),
    "SHOW TBLPROPERTIES": lambda tokens: s.ShowTable("properties", tokens.read_table()),
    "SHOW COLUMNS": _parse_show_columns,
    "SHOW FUNCTIONS": _parse_show_functions,
    "SHOW": partial(
        _refuse,
        "SHOW takes DATABASES, TABLES, VIEWS, PARTITIONS, COLUMNS, TBLPROPERTIES, FUNCTIONS or CREATE TABLE.",
    ),
    "DESCRIBE": _parse_describe,
    "DESC": _parse_describe,
    "CREATE DATABASE": _parse_create_database,
    "CREATE SCHEMA": _parse_create_database,
    "DROP DATABASE": _parse_drop_database,
    "DROP SCHEMA": _parse_drop_database,
    "DROP TABLE": partial(_parse_drop, view=False),
    "DROP VIEW": partial(_parse_drop, view=True),
    "DROP": partial(_refuse, "DROP takes DATABASE, TABLE or VIEW."),
    "TRUNCATE TABLE": lambda tokens: s.Truncate(tokens.read_table(), _parse_partition(tokens)),
    "TRUNCATE": partial(_refuse, "write TRUNCATE TABLE and its name."),
    "LOAD DATA": _parse_load_data,
    "ALTER TABLE": _parse_alter_table,
    "MSCK REPAIR TABLE": lambda tokens: s.RepairTable(tokens.read_table()),
}
