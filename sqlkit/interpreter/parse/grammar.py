"""Which statement a text is. Those that sqlglot does not know are read here, word by word."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from sqlkit.errors import InputError
from sqlkit.interpreter.parse import statements as s
from sqlkit.interpreter.parse.from_ast import statements_of
from sqlkit.interpreter.parse.token_reader import TokenReader
from sqlkit.interpreter.splitting import SETTING, uncommented

_AS_TREES = ("SELECT", "WITH", "FROM", "(", "INSERT", "CREATE", "ALTER")
_COMPARISONS = ("=", "<", "<=", ">", ">=", "<>", "!=")
_SUPPORTED = (
    "A script can SELECT, INSERT, LOAD DATA, CREATE, DROP, TRUNCATE, ALTER, SHOW, DESCRIBE, USE and SET."
)


def read_statements(words: TokenReader) -> list[s.Statement]:
    """Several only for an INSERT into several tables."""
    for start, read in _READERS.items():
        if words.take(start):
            statement = read(words)
            if not isinstance(statement, s.Set | s.AddJar):
                words.finish()
            return [statement]
    if words.next.upper() not in _AS_TREES:
        raise InputError(f"'{words.next[:40]}' starts no statement that sqlkit runs. {_SUPPORTED}")
    return statements_of(words.tree())


def _explain(words: TokenReader) -> s.Statement:
    words.take("EXTENDED")
    [statement, *more] = statements_of(words.tree()) if words.next else [s.Statement()]
    if more or (query := statement.selection) is None:
        raise InputError("EXPLAIN takes one SELECT, or one statement that has a SELECT.")
    return s.Select(query, explain=True)


def _set(words: TokenReader) -> s.Statement:
    if not (found := SETTING.fullmatch(uncommented(words.piece.text))):
        raise InputError("write SET name=value, or SET name to see a value.")
    name = f"hivevar:{found[2]}" if (found[1] or "").lower() == "hivevar" else found[2]
    return s.Set(name, None if found[3] is None else words.filled(found[3].strip()))


def _show_names(what: Literal["databases", "tables", "views"], words: TokenReader) -> s.Statement:
    elsewhere = what != "databases" and (words.take("IN") or words.take("FROM"))
    database = words.database_name() if elsewhere else words.database
    return s.ShowNames(what, database, words.text() if words.take("LIKE") or words.next else "*")


def _show_columns(words: TokenReader) -> s.Statement:
    if not words.take("FROM"):
        words.expect("IN")
    return s.ShowTable("columns", words.table())


def _describe(words: TokenReader) -> s.Statement:
    in_full = words.take("FORMATTED") or words.take("EXTENDED")
    start, table = words.offset, words.table()
    if words.next and table.rpartition(".")[2] in ("database", "schema", "function"):
        raise words.piece.error("DESCRIBE takes a table or a view here.", start)
    if words.next:
        raise words.piece.error("DESCRIBE takes no partition or column here; leave it out.", words.offset)
    return s.ShowTable("formatted" if in_full else "describe", table)


def _create_database(words: TokenReader) -> s.Statement:
    if_absent, name = words.take("IF NOT EXISTS"), words.database_name()
    comment = words.text() if words.take("COMMENT") else ""
    if words.next.upper() == "LOCATION":
        raise words.piece.error("a database takes no LOCATION here; leave it out.", words.offset)
    if words.take("WITH DBPROPERTIES"):
        _properties(words)
    return s.CreateDatabase(name, if_absent, comment)


def _drop_database(words: TokenReader) -> s.Statement:
    if_present, name = words.take("IF EXISTS"), words.database_name()
    return s.DropDatabase(name, if_present, not words.take("RESTRICT") and words.take("CASCADE"))


def _drop(view: bool, words: TokenReader) -> s.Statement:
    if_present, name = words.take("IF EXISTS"), words.table()
    words.take("PURGE")
    return s.Drop(name, view, if_present)


def _load(words: TokenReader) -> s.Statement:
    local = words.take("LOCAL")
    words.expect("INPATH")
    path, overwrite = words.text(), words.take("OVERWRITE")
    words.expect("INTO TABLE")
    return s.LoadData(words.table(), _spec(words), path, local, overwrite)


def _alter_table(words: TokenReader) -> s.Statement:
    table, start = words.table(), words.offset
    if words.take("SET TBLPROPERTIES"):
        return s.SetProperties(table, _properties(words))
    if words.take("RECOVER PARTITIONS"):
        return s.Repair(table)
    if words.take("ADD"):
        if_absent, added = words.take("IF NOT EXISTS"), []
        while spec := _spec(words):
            added.append((spec, words.text() if words.take("LOCATION") else None))
        if added:
            return s.AddPartitions(table, added, if_absent)
    elif words.take("DROP"):
        words.take("IF EXISTS")
        dropped = []
        while spec := _spec(words, _COMPARISONS):
            dropped.append(spec)
            if not words.take(","):
                words.take("PURGE")
                return s.DropPartitions(table, dropped)
    cause = "ALTER TABLE can only ADD PARTITION, DROP PARTITION and SET TBLPROPERTIES here."
    raise words.piece.error(cause, start)


def _spec(words: TokenReader, operators: tuple[str, ...] = ("=",)) -> s.Spec:
    def term() -> s.Term:
        column = words.name()
        if not (operator := next(filter(words.take, operators), None)):
            raise words.unexpected(f"= and a value of {column}")
        return s.Term(column, words.value(), operator)

    return words.listed(term) if words.take("PARTITION") else []


def _properties(words: TokenReader) -> dict[str, str]:
    def pair() -> tuple[str, str]:
        name = words.text()
        words.expect("=")
        return name, words.text()

    return dict(words.listed(pair))


def _refuse(cause: str, words: TokenReader) -> s.Statement:
    raise InputError(cause)


_READERS: dict[str, Callable[[TokenReader], s.Statement]] = {
    "EXPLAIN": _explain,
    "USE": lambda words: s.Use(words.database_name()),
    "SET": _set,
    "ADD JAR": lambda words: s.AddJar(),
    "SHOW DATABASES": partial(_show_names, "databases"),
    "SHOW SCHEMAS": partial(_show_names, "databases"),
    "SHOW TABLES": partial(_show_names, "tables"),
    "SHOW VIEWS": partial(_show_names, "views"),
    "SHOW PARTITIONS": lambda words: s.ShowPartitions(words.table(), _spec(words)),
    "SHOW CREATE TABLE": lambda words: s.ShowTable("create", words.table()),
    "SHOW TBLPROPERTIES": lambda words: s.ShowTable("properties", words.table()),
    "SHOW COLUMNS": _show_columns,
    "SHOW": partial(
        _refuse, "SHOW takes DATABASES, TABLES, VIEWS, PARTITIONS, COLUMNS, TBLPROPERTIES or CREATE TABLE."
    ),
    "DESCRIBE": _describe,
    "DESC": _describe,
    "CREATE DATABASE": _create_database,
    "CREATE SCHEMA": _create_database,
    "DROP DATABASE": _drop_database,
    "DROP SCHEMA": _drop_database,
    "DROP TABLE": partial(_drop, False),
    "DROP VIEW": partial(_drop, True),
    "DROP": partial(_refuse, "DROP takes DATABASE, TABLE or VIEW."),
    "TRUNCATE TABLE": lambda words: s.Truncate(words.table(), _spec(words)),
    "TRUNCATE": partial(_refuse, "write TRUNCATE TABLE and its name."),
    "LOAD DATA": _load,
    "ALTER TABLE": _alter_table,
    "MSCK REPAIR TABLE": lambda words: s.Repair(words.table()),
}
