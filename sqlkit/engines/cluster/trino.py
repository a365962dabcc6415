"""The Trino and Presto engines, through their Hive connectors."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import groupby
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp, parse_one

from sqlkit.engines.base import ConnectError, MissingError, Replacement
from sqlkit.engines.clients.base import Client, ClientRequest
from sqlkit.engines.clients.errors import RejectedError
from sqlkit.engines.clients.trino import PrestoClient, TrinoClient
from sqlkit.engines.cluster import upload_encoding
from sqlkit.engines.cluster.base import TranslatingCluster
from sqlkit.engines.cluster.describe_output import parse_column
from sqlkit.engines.cluster.remote import Nodes, read_statements
from sqlkit.engines.cluster.results import parse_result_type, to_arrow
from sqlkit.engines.cluster.stored_table import StoredTable
from sqlkit.errors import EngineError, InputError, RefusedError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import partition_filter, table_names, table_references
from sqlkit.sql.ddl import column_definition
from sqlkit.sql.parsing.user_sql import as_user_sql, is_native, is_user_query
from sqlkit.sql.rewriting.for_trino import convert_compared_values, rewrite_for_trino
from sqlkit.sql.scripts.alterations import Alteration
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Buckets, Column, Table, TextFormat, full_name
from sqlkit.sql.types import sql_type

# The server's limit for a statement is a million.
_MAX_CHARACTERS = 900_000
_MAX_TEXTS_PER_METHOD = 20
_MISMATCH = re.compile(r"Cannot apply operator|cannot be applied to|Cannot check if|must be the same type")
_PROPERTY = re.compile(r"^ +(\w+) = ((?:U&)?'(?:[^']|'')*'|\w+),?$", re.MULTILINE)
_COMMENT = re.compile(r"^\)\nCOMMENT ((?:U&)?'(?:[^']|'')*')", re.MULTILINE)
# A file's name has the id of the query that wrote it, which ends with the coordinator's.
_WRITER = re.compile(r"\d{8}_\d{6}_\d{5}_([a-z0-9]{5})")
_FORMATS = {"rcbinary": "rcfile", "rctext": "textfile"}
_LAKE_FORMATS = ("iceberg", "delta")
_PRECISION = "timestamp_precision"


class Trino(TranslatingCluster):
    dialect = "trino"
    _STATEMENTS = read_statements("trino.sql")
    _TIME_DIGITS: ClassVar[int | None] = 6
    _ROUNDS_FLOATS_IN_TEXT = True
    """A cast of a float to text keeps only six digits."""
    _CREATES_BUCKETS = True
    _SETS_DELIMITER = True

    def atomicity_note(self, table: Table) -> str:
        return "Readers will see it empty from when its rows are deleted until the new ones are inserted."

    def partitions(self, table: Table) -> list[Partition]:
        values = [exp.cast(column, exp.DType.TEXT) for column in build.columns(table.partition_by)]
        query = build.select(values, f"{table.name}$partitions")
        if table.name not in self._placeholders and self._stored(table.name).stored_as in _LAKE_FORMATS:
            # Delta has no such list, and Iceberg's is of another shape, and has partitions with no rows left.
            query = build.select(values, table.name).distinct()
        rows = self._send(ClientRequest(self.render(query))).rows
        return sorted(tuple(row) for row in rows if None not in row)

    def replace(self, replacements: Sequence[Replacement]) -> None:
        self._label = _query_label(replacements[0].rows)
        super().replace(replacements)

    def replace_sql(self, replacements: Sequence[Replacement]) -> list[str]:
        catalog, database = map(exp.to_identifier, (self._credentials.connection.catalog, self.work_database))
        return [self._sql("use", catalog=catalog, database=database), *super().replace_sql(replacements)]

    def stop_writing(self, rows: str) -> None:
        with self.session():
            self._reconnect()
            while running := self._send_named("running", source=build.literal(_query_label(rows))).rows:
                for (query,) in running:
                    # It may have ended meanwhile, and without the right to kill it we can still wait.
                    with suppress(EngineError):
                        self._write("kill", query=build.literal(query))
                time.sleep(0.5)

    def output_columns(self, sql: str) -> Sequence[Column]:
        reply = self._send_named("no_rows", rows=exp.Var(this=sql))
        return [
            Column(name, parse_result_type(type_text, self.dialect))
            for name, type_text in zip(reply.names, reply.types, strict=True)
        ]

    def _write_problems(self, stored: StoredTable, table: Table) -> list[str]:
        if stored.stored_as in _LAKE_FORMATS:
            return [f"its format is {stored.stored_as.capitalize()}, which sqlkit reads but does not write"]
        if stored.external:
            return [f"it is external, and {self.dialect.capitalize()} cannot overwrite such a table"]
        if stored.transactional:
            return ["it is transactional, which takes Hive"]
        return stored.write_problems(table)

    def _connect(self) -> Client:
        try:
            return TrinoClient(self._credentials, self._settings({_PRECISION: "MICROSECONDS"}))
        except RejectedError as error:
            # Only a Hive catalog has that setting. Iceberg and Delta always give microseconds.
            if f".{_PRECISION}" not in str(error):
                raise
            return TrinoClient(self._credentials, self._settings({}))

    def _settings(self, catalog_settings: Mapping[str, str]) -> dict[str, str]:
        connection = self._credentials.connection
        return {
            **{f"{connection.catalog}.{k}": v for k, v in catalog_settings.items()},
            **connection.engine_settings,
        }

    def _rewrite(self, tree: exp.Expr) -> exp.Expr:
        rewrite_for_trino(tree, self._TIME_DIGITS)
        return tree

    def _fetch_rows(self, query: exp.Query) -> pa.Table:
        reply = self._send(ClientRequest(self.render(query)))
        return to_arrow(
            reply.names, [parse_result_type(type_text, self.dialect) for type_text in reply.types], reply.rows
        )

    def _repair(self, query: exp.Query, error_text: str) -> bool:
        if not _MISMATCH.search(error_text):
            return super()._repair(query, error_text)
        types = {c.name.lower(): c.type for name in table_names(query) for c in self._stored(name).columns}
        return convert_compared_values(query, types)

    def _describe(self, name: str) -> StoredTable:
        table = build.table(name)
        columns = self._send_named("describe", table=table).rows
        try:
            [(text,)] = self._send_named("definition", table=table).rows
        except (ConnectError, MissingError):
            raise
        except EngineError as error:
            if "is a view" not in str(error):
                raise
            text = ""
        pairs = _PROPERTY.findall(text.rpartition("\nWITH (")[2])
        properties = {key: _property_value(value) for key, value in pairs}
        stored_as = properties.get("format", "").lower()
        partition_by = [column for column, _, extra, *_ in columns if extra == "partition key"]
        # A Hive table has no `location`, only an `external_location`.
        if "location" in properties:
            stored_as = "iceberg" if "format_version" in properties else "delta"
            fields = _array_property(text, "partitioning" if stored_as == "iceberg" else "partitioned_by")
            # A transform, such as day(ts), is not a column.
            names = {column for column, *_ in columns}
            partition_by = [name for field in fields if (name := field.strip('"')) in names]
        return StoredTable(
            name,
            tuple(
                parse_column(c, type_text, comment_text or "", self.dialect)
                for c, type_text, _, comment_text, *_ in columns
            ),
            tuple(partition_by),
            comment=_property_value(comment[1]) if (comment := _COMMENT.search(text)) else "",
            buckets=_buckets(text, properties),
            stored_as=_FORMATS.get(stored_as, stored_as),
            text_format=TextFormat(
                fields=properties.get("textfile_field_separator", TextFormat.fields),
                null=properties.get("null_format", TextFormat.null),
            ),
            external="external_location" in properties,
            location=properties.get("external_location") or properties.get("location"),
            properties=properties,
            type_names={column: type_text for column, type_text, *_ in columns},
            view=not text,
            escapes="textfile_field_separator_escape" in properties,
        )

    def _create(self, table: Table) -> None:
        stored_as = "rcbinary" if table.stored_as == "rcfile" else table.stored_as
        properties: dict[str, exp.Expr] = {"format": build.literal(stored_as.upper())}
        if table.partition_by:
            properties["partitioned_by"] = exp.array(*(build.literal(n.lower()) for n in table.partition_by))
        if (buckets := table.buckets) and self._CREATES_BUCKETS:
            properties["bucketed_by"] = exp.array(*(build.literal(n.lower()) for n in buckets.columns))
            properties["bucket_count"] = build.literal(buckets.count)
            order = [f"{name.lower()}{' DESC' * descends}" for name, descends in buckets.sorted_by]
            properties |= {"sorted_by": exp.array(*map(build.literal, order))} if order else {}
        if stored_as == "textfile" and table.text_format.fields != TextFormat.fields and self._SETS_DELIMITER:
            properties["textfile_field_separator"] = build.literal(table.text_format.fields)
        if table.external and table.location:
            properties["external_location"] = build.literal(table.location)
        self._write(
            "create",
            table=build.table(table.name),
            columns=list(map(column_definition, table.columns)),
            comment=build.literal(table.comment),
            properties=[exp.Var(this=name).eq(value) for name, value in properties.items()],
        )

    def _add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        for column in columns:
            self._write("add_column", table=build.table(table.name), column=column_definition(column))

    def _change_column(self, alteration: Alteration, old: Column, new: Column) -> None:
        if alteration.retypes or alteration.reorders or old.comment != new.comment:
            raise RefusedError(
                f"{self.dialect.capitalize()} can only rename a column. Change its type, its place or its "
                "comment through Hive."
            )
        if alteration.renames_column:
            table = build.table(alteration.old.name)
            self._write("rename_column", table=table, old=build.column(old.name), new=build.column(new.name))

    def _upload(self, name: str, rows: pa.Table) -> None:
        kind = pa.struct(rows.schema)
        self.create(Table(name, tuple(Column(field.name, field.type) for field in kind)))
        outputs = []
        for number, field in enumerate(kind):
            text = build.column(f"c{number}", "sent")
            value = build.call("from_base64", text) if pa.types.is_binary(field.type) else text
            outputs.append(build.typed(value, Column(field.name, field.type)))
        shape = sql_type(upload_encoding.all_text(kind))
        self._append_json(name, rows, outputs, shape, _MAX_CHARACTERS, structs_as_lists=True)

    def _replace(self, replacement: Replacement, stored: StoredTable) -> None:
        table, settings = build.table(stored.name), {}
        if stored.partition_by:
            settings = self._settings({"insert_existing_partitions_behavior": "OVERWRITE"})
        else:
            self._publish("empty_table", {}, table=table)
        for rows in self._new_rows(replacement, stored):
            self._publish("append", settings, table=table, rows=rows)
        # Only a condition that is one list per column deletes whole partitions.
        for _, group in groupby(sorted([*replacement.emptied, *replacement.dropped]), lambda p: p[:-1]):
            condition = replacement.slice.only(list(group)).condition(stored)
            self._publish("drop_partitions", {}, table=table, condition=condition or exp.false())
        database, name = map(build.literal, stored.name.split("."))
        columns = list(map(build.literal, stored.partition_by))
        for partition in replacement.emptied:
            values = list(map(build.literal, partition))
            self._publish("add_partition", {}, database=database, name=name, columns=columns, values=values)

    def _publish(self, statement: str, settings: Mapping[str, str], /, **nodes: Nodes) -> None:
        """Send one statement of a `replace`, labelled so that `stop_writing` can find it."""
        sql, catalog = self._sql(statement, **nodes), exp.to_identifier(self._credentials.connection.catalog)
        if self._script is None:
            self._send(ClientRequest(sql, "write", settings, self._label))
        else:
            mode = "overwrite_from_now_on" if settings else "append_from_now_on"
            self._script += [self._sql(mode, catalog=catalog), sql]

    def _file_path(self, table: str) -> exp.Expr:
        return build.column("$path", table)

    def _file_version(self, table: str) -> exp.Expr:
        return build.column("$file_modified_time", table)

    def _texts(self, value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
        if self._ROUNDS_FLOATS_IN_TEXT and pa.float32() in upload_encoding.leaves(kind):
            # Where six digits are exact they are still used, because stored fingerprints depend on them.
            wide = upload_encoding.with_doubles(kind)
            [exact] = self._texts(exp.Cast(this=value.copy(), to=sql_type(wide)), wide)
            if pa.types.is_nested(kind):
                return [exact]
            short = build.text(value.copy())
            return [build.when(exp.Cast(this=short.copy(), to=sql_type(kind)).eq(value), short, exact)]
        if pa.types.is_nested(kind):
            as_text = exp.Cast(this=value.copy(), to=sql_type(upload_encoding.all_text(kind)))
            return [build.call("json_format", exp.Cast(this=as_text, to=exp.DataType(this=exp.DType.JSON)))]
        return [build.call("to_hex", value) if pa.types.is_binary(kind) else exp.cast(value, exp.DType.TEXT)]

    def _group_texts(self, texts: list[exp.Expr]) -> list[exp.Expr]:
        """Wrap groups of texts in lambdas. Each compiles to its own Java method; a wide row overfills one."""
        if len(texts) <= _MAX_TEXTS_PER_METHOD:
            return texts
        parts = []
        for n in range(0, len(texts), _MAX_TEXTS_PER_METHOD):
            joined = build.call("concat", *texts[n : n + _MAX_TEXTS_PER_METHOD], build.literal(""))
            once = exp.Lambda(this=joined, expressions=[exp.to_identifier("sqlkit_unused")])
            array = build.call("transform", exp.Array(expressions=[build.literal(0)]), once)
            parts.append(build.call("element_at", array, build.literal(1)))
        return parts

    def _hash(self, text: exp.Expr) -> exp.Expr:
        return build.call("from_big_endian_64", build.call("xxhash64", build.call("to_utf8", text)))


class Presto(Trino):
    dialect = "presto"
    _TIME_DIGITS = None
    _ROUNDS_FLOATS_IN_TEXT = False
    # Writes to bucketed tables are not tested on Presto.
    _CREATES_BUCKETS = False
    # Presto cannot give a text table a delimiter.
    _SETS_DELIMITER = False

    def _connect(self) -> Client:
        return PrestoClient(self._credentials, self._settings({}))

    def _upload(self, name: str, rows: pa.Table) -> None:
        for field in rows.schema:
            if _has_microseconds(rows[field.name].combine_chunks()):
                raise InputError(
                    f"{field.name} has times finer than a millisecond, which Presto cannot hold."
                )
        super()._upload(name, rows)

    def stage(self, name: str, query: exp.Query) -> None:
        """Refuse to copy timestamps that Presto could truncate.

        Presto reads them to the millisecond, and cannot see whether it cut anything off. So it copies them
        only from files that it wrote itself, whose names contain its coordinator's id.
        """
        with self.session():
            for reference in table_references(query):
                if not is_native(reference):
                    self._require_whole_times(reference, query)
            super().stage(name, query)

    def replace(self, replacements: Sequence[Replacement]) -> None:
        with self.session():
            self._coordinators()
            super().replace(replacements)

    def _coordinators(self) -> set[str]:
        """Record the running coordinator's id, and return all ids that this workspace has recorded."""
        [(query,)] = self._send_named("some_query").rows
        folder = self._project.state_folder / "presto"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / query.rpartition("_")[2]).touch()
        return {path.name for path in folder.iterdir()}

    def _require_whole_times(self, reference: exp.Table, query: exp.Query) -> None:
        name, exempt = full_name(reference), self._credentials.connection.millisecond_tables
        if name.startswith(f"{self.work_database}.") or any(
            fnmatchcase(name, full_name(pattern)) for pattern in exempt
        ):
            return
        stored, named = self.describe(name), {column.name.lower() for column in query.find_all(exp.Column)}
        has_star = any(
            output.is_star for select in query.find_all(exp.Select) for output in select.expressions
        )
        time_columns = [
            column.name
            for column in stored.columns
            if any(map(pa.types.is_timestamp, upload_encoding.leaves(column.type)))
            and (has_star or column.name.lower() in named)
        ]
        if time_columns and (stored.view or self._others_wrote(reference, stored, time_columns)):
            raise RefusedError(
                f"{stored.short_name} has times in {', '.join(time_columns)} that Presto may not have "
                "written. It reads only their milliseconds, so a copy, or the rows kept for an undo, could "
                f'lose the rest. Run this on Trino, Spark or Hive; or, if they are no finer, add "{name}" to '
                f"millisecond_tables in [connections.{self._credentials.name}]."
            )

    def _others_wrote(self, reference: exp.Table, stored: StoredTable, time_columns: Sequence[str]) -> bool:
        """Return whether any timestamp that the query reads is in a file that Presto did not write."""
        path = build.named(self._file_path("t"), "path")
        filled = build.any_of([column.is_(exp.null()).not_() for column in build.columns(time_columns)])
        files = build.select([path, *build.columns(stored.partition_by)], stored.name, filled).distinct()
        rows = build.select(build.columns(["path"]), files, partition_filter(reference, stored))
        if reference.parent_select and is_user_query(reference.parent_select):
            as_user_sql(rows, stored.name)
        known = self._coordinators()
        names = (path.rpartition("/")[2] for path in self.query(rows)[0].to_pylist())
        return any(known.isdisjoint(_WRITER.findall(name)) for name in names)


def _has_microseconds(values: pa.Array) -> bool:
    if pa.types.is_struct(values.type):
        return any(map(_has_microseconds, values.flatten()))
    if pa.types.is_nested(values.type):
        return _has_microseconds(values.values)
    return pa.types.is_timestamp(values.type) and bool(pc.max(pc.microsecond(values)).as_py())


def _query_label(rows: str) -> str:
    return f"sqlkit {rows}"


def _array_property(definition: str, name: str) -> list[str]:
    match = re.search(rf"(?m)^ +{name} = ARRAY\[(.*)\]", definition.rpartition("\nWITH (")[2])
    return re.findall("'([^']*)'", match[1]) if match else []


def _buckets(definition: str, properties: Mapping[str, str]) -> Buckets | None:
    if not (columns := _array_property(definition, "bucketed_by")):
        return None
    keys = _array_property(definition, "sorted_by")
    order = tuple((key.split()[0], key.upper().endswith(" DESC")) for key in keys)
    return Buckets(tuple(columns), int(properties["bucket_count"]), order)


def _property_value(text: str) -> str:
    if text.startswith("U&"):
        return re.sub(r"\\([0-9A-F]{4})", lambda code: chr(int(code[1], 16)), text[3:-1])
    return parse_one(text, "trino").name or text
