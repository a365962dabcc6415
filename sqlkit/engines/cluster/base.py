"""What all clusters share: one link, statements from `.sql` files, and the care before a write."""

import hashlib
import re
import time
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any, ClassVar, Literal, TypeVar

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.base import ConnectError, Engine, MissingError, Replacement, view_statement
from sqlkit.engines.clients.base import Client, ClientReply, ClientRequest, read_credentials
from sqlkit.engines.clients.errors import worded
from sqlkit.engines.cluster.results import to_arrow
from sqlkit.engines.cluster.stored_table import StoredTable
from sqlkit.engines.cluster.upload_encoding import leaves
from sqlkit.errors import EngineError, Error, InputError, RefusedError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.files.dialects import with_native_text
from sqlkit.sql.files.sql_file import named_statements
from sqlkit.sql.rewriting.render import qualify, render
from sqlkit.sql.rewriting.sampling import sample_buckets
from sqlkit.sql.slices import Partition, partition_label
from sqlkit.sql.tables import FILE_COLUMN, LANDED_FILE_COLUMN, Column, Table, full_name

Nodes = exp.Expr | Sequence[exp.Expr]
# What Hive allows a node, and Trino a statement, unless told otherwise.
PARTITIONS_AT_ONCE = 100
_ARGUMENTS_AT_ONCE = 100
_MOST_DATABASES = 200
# No file format has a type for a bare NULL, nor Trino's for an empty string.
_NO_TYPE = re.compile(r"(?i)\bvoid\b|type is unknown|varchar\(0\)|varchar length 0")
T = TypeVar("T")


def statements(*names: str) -> dict[str, str]:
    return {k: v for name in names for k, v in named_statements(Path(__file__).with_name(name)).items()}


class Cluster(Engine):
    _STATEMENTS: ClassVar[Mapping[str, str]]

    def __init__(self, project: Project, name: str, writing: bool) -> None:
        super().__init__(project, name, writing)
        self._credentials = credentials = read_credentials(project, name, writing)
        self.work_database = credentials.connection.work_database.lower()
        self._writing = writing and not credentials.connection.read_only
        self._link: Client | None = None
        self._holds = 0
        self.work_prefix = f"{self.work_database}."
        self._described: dict[str, StoredTable] = {}
        self._stand_ins: dict[str, tuple[Table, str]] = {}
        """sqlkit's own tables that are not there yet, each with the empty work table that is read for it."""
        self._noted: list[str] | None = None
        """While a script is made, writes go here and not to the server."""

    @abstractmethod
    def _connect(self) -> Client: ...

    @abstractmethod
    def _rewritten(self, tree: exp.Expr) -> exp.Expr:
        """`tree`, changed in place where this engine needs it."""

    @abstractmethod
    def _rows(self, query: exp.Query) -> pa.Table: ...

    @abstractmethod
    def _describe(self, name: str) -> StoredTable: ...

    @abstractmethod
    def _create(self, table: Table) -> None: ...

    @abstractmethod
    def _upload(self, name: str, rows: pa.Table) -> None: ...

    @abstractmethod
    def _replace(self, replacement: Replacement, stored: StoredTable) -> None: ...

    @abstractmethod
    def _file_path(self, table: str) -> exp.Expr:
        """The file that a row of `table`, an alias, was read from."""

    @abstractmethod
    def _texts(self, value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
        """Texts that together tell a value from any other."""

    @abstractmethod
    def _hash(self, text: exp.Expr) -> exp.Expr:
        """A bigint, or the digits of one."""

    @contextmanager
    def session(self) -> Iterator[None]:
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds:
                self._hang_up()

    def render(self, tree: exp.Expr, pretty: bool = False) -> str:
        if tree.find(exp.QueryTransform):
            raise InputError("TRANSFORM runs a program on the cluster; sqlkit does not send it.")
        tree = with_native_text(tree.copy(), self.dialect, self.render)
        self._name_files(tree)
        self._use_stand_ins(tree)
        if self.dialect != "hive":
            sample_buckets(tree, self.describe, self.dialect)
        qualify(tree)
        return render(self._rewritten(tree), self.dialect, pretty)

    def query(self, query: exp.Query) -> pa.Table:
        with self.session():
            rows = self._with_mending(query, self._rows)
        # A metastore keeps names in lower case.
        defined = self._project.tables.keys() & table_names(query) if query.is_star else ()
        names = [name for table in defined for name in self._project.tables[table].names]
        names += [alias.alias for alias in query.find_all(exp.Alias)] + query.named_selects
        spelt = {name.lower(): name for name in names}
        return rows.rename_columns([spelt.get(name.lower(), name) for name in rows.column_names])

    def exists(self, name: str) -> bool:
        try:
            return bool(self.describe(name))
        except MissingError:
            return False

    def describe(self, name: str) -> StoredTable:
        name = full_name(name)
        try:
            with self.session():
                self._described[name] = self._describe(name)
        except MissingError:
            raise MissingError.of_table(self._credentials.name, name) from None
        return self._described[name]

    def describe_with_view(self, name: str) -> tuple[Table, str | None]:
        stored = self.describe(name)
        return stored, (self.view_text(name) or None) if stored.view else None

    def differences(self, table: Table, written: bool) -> list[str]:
        stored = self.describe(table.name)
        return self._hindrances(stored, table) if written else stored.differences(table)

    def prepare(self, table: Table, written: bool = False) -> None:
        with self.session():
            if table.kept_for and not self.exists(table.name):
                empty = f"{self.work_prefix}empty{zlib.crc32(repr(table).encode()):08x}"
                self.create(replace(table, name=empty))
                self._stand_ins[table.name] = table, empty
            stored = self.describe(table.name)
        if written and (reasons := self._hindrances(stored, table)):
            raise RefusedError(
                f"{table.short_name} on {self._credentials.name} cannot be written: {'; '.join(reasons)}. "
                "`sqlkit doctor` proposes a mapping where one would help."
            )

    def create_own_tables(self) -> None:
        stand_ins, self._stand_ins = self._stand_ins, {}
        with self.session():
            for table, empty in stand_ins.values():
                self.create(table)
                self.describe(table.name)
                self.drop([empty])

    def create(self, table: Table) -> None:
        with self.session():
            self._in_database(table.name, lambda: self._create(table))

    def stage(self, name: str, query: exp.Query) -> None:
        def create(rows: exp.Query) -> None:
            self._in_database(name, lambda: self._write("stage", table=build.table(name), rows=rows))

        with self.session():
            self._with_mending(query, create)

    def upload(self, name: str, rows: pa.Table) -> None:
        for field in rows.schema:
            if pa.types.is_nested(field.type) and pa.binary() in leaves(field.type):
                raise InputError(
                    f"{field.name}: binary values inside another value cannot be sent to a cluster."
                )
        with self.session():
            self._upload(name, rows)

    def tables(self) -> list[str]:
        names = []
        with self.session():
            for database, *_ in self._send_named("databases").rows[:_MOST_DATABASES]:
                try:
                    names += self._tables_in(database) if database != self.work_database else []
                except ConnectError:
                    raise
                except EngineError:
                    continue
        return names

    def databases(self) -> list[str]:
        names = {name.lower() for name, *_ in self._send_named("databases").rows}
        return sorted(names - {self.work_database, "information_schema"})

    def tables_in(self, database: str) -> list[str]:
        return sorted(self._tables_in(database.lower()))

    def explain(self, query: exp.Query) -> list[str]:
        with self.session():
            plan = self._with_mending(query, lambda rows: self._send_named("explain", rows=rows))
        return [line for (text,) in plan.rows for line in (text or "").splitlines()]

    def show(self, what: Literal["columns", "describe", "definition", "view"], name: str) -> pa.Table:
        """What the server says of a table, in its own words."""
        reply = self._send_named(what, table=build.table(name))
        cells = [[None if cell is None else str(cell).rstrip() for cell in row] for row in reply.rows]
        return to_arrow(reply.names, [pa.string()] * len(reply.names), cells)

    def create_database(self, name: str) -> None:
        self._write("create_database", database=exp.to_identifier(name))

    def add_partition(self, table: Table, partition: Partition) -> None:
        """Unlike a replacement, this leaves alone any files that the partition's folder has."""
        database, name = map(build.literal, table.name.split("."))
        self._write(
            "add_partition",
            table=build.table(table.name),
            partition=partition_spec(table, partition),
            database=database,
            name=name,
            columns=list(map(build.literal, table.partition_by)),
            values=list(map(build.literal, partition)),
        )

    def work_tables(self) -> list[str]:
        try:
            return self._tables_in(self.work_database)
        except MissingError:
            return []

    def drop(self, names: Sequence[str]) -> None:
        with self.session():
            for name in names:
                assert name.startswith(f"{self.work_database}.")
                with suppress(MissingError):
                    self._write("drop", table=build.table(name))

    def replace(self, replacements: Sequence[Replacement]) -> None:
        with self.session():
            for each in replacements:
                self._replace(each, self._stored(each.table.name))

    def view_text(self, name: str) -> str | None:
        with self.session():
            if not self.exists(name):
                return None
            lines = self._send_named("view", table=build.table(name)).rows if self._stored(name).view else []
        return "\n".join(line for (line,) in lines)

    def replace_view(self, name: str, query: exp.Query | None) -> None:
        def send(rows: exp.Query | None) -> None:
            statement = ClientRequest(self.render(view_statement(name, rows)), "write")
            self._in_database(name, lambda: self._send(statement))

        with self.session():
            return self._with_mending(query, send) if query else send(None)

    def replace_sql(self, replacements: Sequence[Replacement]) -> list[str]:
        self._noted = noted = [line.rstrip(";") for line in self._STATEMENTS.get("by_hand", "").splitlines()]
        try:
            with self.session():
                for each in replacements:
                    rest = f"{each.rows}_others" if each.slice.keys else None
                    if rest:
                        self._write("stage", table=build.table(rest), rows=each.slice.other_rows(each.table))
                    self._replace(replace(each, rest=rest), self.describe(each.table.name))
                    self.drop([rest] if rest else [])
        finally:
            self._noted = None
        return noted

    def row_hash(self, columns: Sequence[Column]) -> exp.Expr:
        pieces: list[exp.Expr] = []
        for column in columns:
            for text in self._texts(build.column(column.name), column.type):
                # With its length in front, no value can pass for NULL or for two others.
                length = exp.cast(build.call("length", text), exp.DType.TEXT)
                marked = build.call("concat", length, build.literal(":"), text)
                pieces.append(build.call("coalesce", marked, build.literal("N")))
        pieces = self._in_parts(pieces)
        while len(pieces) > 1:
            groups = (pieces[n : n + _ARGUMENTS_AT_ONCE] for n in range(0, len(pieces), _ARGUMENTS_AT_ONCE))
            pieces = [build.call("concat", *group, build.literal("")) for group in groups]
        # A sum of bigints would overflow.
        return exp.cast(self._hash(pieces[0]), exp.DataType.build("decimal(20, 0)"))

    def _in_parts(self, texts: list[exp.Expr]) -> list[exp.Expr]:
        """Texts that give the same when joined, in a shape that the engine can compile."""
        return texts

    def partition_versions(self, table: Table) -> dict[str, str] | None:
        """From the files that the rows are in, which reads no column."""
        if (stored := self.describe(table.name)).view:
            return None
        label = build.text(build.column(stored.partition_by[0]) if stored.partition_by else build.literal(""))
        facts = [label, self._file_path("t"), build.text(self._file_version("t"))]
        files = build.select(map(build.named, facts, "pfv"), table.name)
        by, found = build.columns("pfv"), dict[str, list[object]]()
        for row in self.query(
            build.select([*by, build.named(build.count(), "n")], files, group_by=by)
        ).to_pylist():
            found.setdefault(row["p"], []).append(row)
        return {
            p: hashlib.sha256(repr(sorted(map(repr, rows))).encode()).hexdigest() for p, rows in found.items()
        }

    def unstorable_condition(self, table: Table) -> exp.Expr | None:
        return self._stored(table.name).unstorable_condition()

    def needs_trial(self, table: Table) -> bool:
        stored = self._stored(table.name)
        return stored.stored_as != "orc" and any(pa.types.is_nested(column.type) for column in stored.columns)

    def create_like(self, name: str, table: Table) -> None:
        self._write("create_like", table=build.table(name), model=build.table(table.name))

    def _interrupt(self) -> None:
        """The waiting statement sees the cancel by itself."""

    def _file_version(self, table: str) -> exp.Expr:
        """What tells a file from an earlier one at its path."""
        return exp.null()

    def _hindrances(self, stored: StoredTable, table: Table) -> list[str]:
        return stored.hindrances(table)

    def _tables_in(self, database: str) -> list[str]:
        rows = self._send_named("tables", database=exp.to_identifier(database)).rows
        # Spark gives the database first.
        return [f"{database}.{row[min(1, len(row) - 1)]}" for row in rows]

    def _stored(self, name: str) -> StoredTable:
        return self._described.get(name) or self.describe(name)

    def _new_rows(self, each: Replacement, stored: StoredTable) -> Iterator[exp.Select]:
        """The rows to insert, in the stored table's order of columns, a statement's worth at a time."""
        outputs = build.columns(stored.names)
        if each.slice.partitions is None:
            yield build.select(outputs, each.slice.all_rows(each.table, each.rows, each.rest))
            return
        empty = set(map(partition_label, [*each.emptied, *each.dropped]))
        filled = [p for p in each.slice.partitions if partition_label(p) not in empty]
        for start in range(0, len(filled), PARTITIONS_AT_ONCE):
            part = each.slice.only(filled[start : start + PARTITIONS_AT_ONCE])
            yield build.select(outputs, each.rows, part.condition(each.table))

    def _with_mending(self, query: exp.Query, send: Callable[[exp.Query], T]) -> T:
        """Send `query` as it is, and only if that is rejected in a known way, a mended copy."""
        query = query.copy()
        while True:
            try:
                return send(query)
            except EngineError as error:
                if not self._mend(query, str(error)):
                    raise

    def _mend(self, query: exp.Query, complaint: str) -> bool:
        """Change `query` in place, and say whether there was anything to change."""
        outputs = query.find_all(exp.Alias) if _NO_TYPE.search(complaint) else ()
        untyped = [o for o in outputs if isinstance(o.this, exp.Null) or o.this == build.literal("")]
        for output in untyped:
            output.set("this", exp.cast(output.this, exp.DType.TEXT))
        return bool(untyped)

    def _in_database(self, table: str, create: Callable[[], object]) -> None:
        # Not the other way round: whoever may create tables may still lack the right to create databases.
        try:
            create()
        except MissingError:
            database = exp.to_identifier(table.split(".")[0])
            try:
                self._send_named("tables", database=database)
            except MissingError:
                self._write("create_database", database=database)
            create()

    def _use_stand_ins(self, tree: exp.Expr) -> None:
        for table in list(table_references(tree)) if self._stand_ins else ():
            # Trino lists a table's partitions in TABLE$partitions.
            name, dollar, suffix = full_name(table).partition("$")
            if name in self._stand_ins:
                if isinstance(table.parent, exp.From | exp.Join):
                    table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                empty = build.table(self._stand_ins[name][1] + dollar + suffix)
                for part in ("db", "this"):
                    table.set(part, empty.args[part])

    def _name_files(self, tree: exp.Expr) -> None:
        """Give Hive's virtual column the value that it has on the embedded engine: the file's bare name."""
        for column in [c for c in tree.find_all(exp.Column) if c.name.lower() == FILE_COLUMN]:
            select = column.parent_select
            tables = [t for t in table_references(tree) if t.parent_select is select]
            table = next((t for t in tables if column.table.lower() in ("", t.alias_or_name.lower())), None)
            if table is None:
                continue
            value: exp.Expr = build.column(LANDED_FILE_COLUMN, table.alias_or_name)
            if not self._stored(full_name(table)).find(LANDED_FILE_COLUMN):
                path = self._file_path(table.alias_or_name)
                value = build.call("regexp_extract", path, build.literal("([^/]*)$"), build.literal(1))
            column.replace(build.named(value, FILE_COLUMN) if column.parent is select else value)

    def _sql(self, name: str, /, **nodes: Nodes) -> str:
        """A statement of this engine's file, with a rendered tree for each `$name`."""
        rendered = {
            key: ", ".join(map(self.render, [value] if isinstance(value, exp.Expr) else value))
            for key, value in nodes.items()
        }
        return Template(self._STATEMENTS[name]).substitute(rendered).rstrip(";")

    def _send_named(self, name: str, /, **nodes: Nodes) -> ClientReply:
        return self._send(ClientRequest(self._sql(name, **nodes)))

    def _write(self, name: str, /, **nodes: Nodes) -> None:
        if self._noted is None:
            self._send(ClientRequest(self._sql(name, **nodes), "write"))
        else:
            self._noted.append(self._sql(name, **nodes))

    def _send(self, statement: ClientRequest) -> ClientReply:
        if statement.kind == "write" and not self._writing:
            raise RefusedError(f"The connection {self._credentials.name} is read-only.")
        start, limit = time.monotonic(), self._credentials.connection.query_timeout

        def watch() -> None:
            self.stop_if_cancelled()
            if limit and not self._shielded and time.monotonic() - start > limit:
                raise EngineError(f"A statement was cancelled after {limit:g} s (query_timeout).")

        with self.session(), self._statement(statement.sql), self._linked() as link:
            return link.run(statement, watch)

    @contextmanager
    def _linked(self) -> Iterator[Any]:
        """The link, opened if need be. One that fails is given up, so that the next call opens another."""
        with worded(self._credentials, opening=True):
            link = self._link = self._link or self._connect()
        try:
            with worded(self._credentials, opening=False):
                yield link
        except ConnectError:
            self._hang_up()
            raise

    def _reconnect(self) -> None:
        """After a lost link, try for as long as a connection may take."""
        self._hang_up()
        deadline = time.monotonic() + self._credentials.connection.connect_timeout
        while True:
            try:
                with self._linked():
                    return
            except ConnectError as error:
                # Trying a wrong password again and again could lock the account.
                if time.monotonic() > deadline or "sign-in" in str(error):
                    raise
                time.sleep(1)

    def _hang_up(self) -> None:
        link, self._link = self._link, None
        with suppress(Error), worded(self._credentials, opening=False):
            if link:
                link.close()


def partition_spec(table: Table, partition: Partition) -> list[exp.Expr]:
    return [build.column(c).eq(build.literal(v)) for c, v in zip(table.partition_by, partition, strict=True)]
