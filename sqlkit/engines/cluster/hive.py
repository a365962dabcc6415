"""The Hive engine. It uses no SQL that Hive 1.1 lacks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.base import Replacement
from sqlkit.engines.clients.base import ClientRequest
from sqlkit.engines.cluster import hive_row_text, upload_encoding
from sqlkit.engines.cluster.base import partition_spec
from sqlkit.engines.cluster.describe_output import read_description
from sqlkit.engines.cluster.hiveserver import MAX_CHARACTERS, HiveServer
from sqlkit.engines.cluster.remote import read_statements
from sqlkit.engines.cluster.results import parse_result_type, to_arrow
from sqlkit.engines.cluster.stored_table import StoredTable
from sqlkit.errors import EngineError, InputError
from sqlkit.sql import build
from sqlkit.sql.ddl import column_definition
from sqlkit.sql.rewriting.for_hive import (
    escape_strings,
    hide_long_in_lists,
    keep_digits_on_hive,
    rewrite_for_hive,
)
from sqlkit.sql.tables import FILE_COLUMN, Column, Table

# The plan's last file is the result; only it has this setting.
_RESULT_TYPES = re.compile(r"columns\.types (\S.*)\n(?:(?!.*columns\.types).*\n){0,3}?.*nesting\.levels")
_PARTITION = re.compile(r"partition values:\n(.*?)\n *properties:\n(.*?)\n *serde:", re.DOTALL)
_WRITE_TIME = "transient_lastDdlTime"
_WRITE_PROPERTIES = (_WRITE_TIME, "totalSize", "numFiles", "location")
_FILE_FACTS = ("totalNumberFiles", "totalFileSize", "lastUpdateTime")
# Hive removes its staging folder after it has told the metastore of a write.
_CLEANUP_SECONDS = 5
# Each takes a statement.
_MAX_SIZED_PARTITIONS = 400
_NESTED = frozenset(("array", "map", "struct"))
_MERGE_SETTINGS = ("hive.merge.mapfiles", "hive.merge.mapredfiles", "hive.merge.tezfiles")
# Hive 2 always enforces buckets, and under authorization it refuses these names.
_BUCKET_SETTINGS = ("hive.enforce.bucketing", "hive.enforce.sorting")


class Hive(HiveServer):
    dialect = "hive"
    _STATEMENTS = read_statements("hiveserver.sql", "hive.sql")
    _CASCADES = True
    _SETTINGS: ClassVar[Mapping[str, str]] = {
        "hive.exec.dynamic.partition": "true",
        "hive.exec.dynamic.partition.mode": "nonstrict",
        "hive.mapred.mode": "nonstrict",
        "hive.resultset.use.unique.column.names": "false",
        # In a text file, a result's newline would start another row.
        "hive.query.result.fileformat": "SequenceFile",
        # The metastore's statistics are stale after an outside write, and count empty partitions.
        "hive.compute.query.using.stats": "false",
        "hive.optimize.metadataonly": "false",
    }

    def query(self, query: exp.Query) -> pa.Table:
        with self.session():
            return super().query(hive_row_text.with_long_values(query, self.query, self.render))

    def stage(self, name: str, query: exp.Query) -> None:
        with self.session():
            super().stage(name, hive_row_text.with_long_values(query, self.query, self.render))

    def atomicity_note(self, table: Table) -> str:
        if self._stored(table.name).transactional:
            gap = "Readers will see it empty from when its rows are deleted until the new ones are inserted."
            return "" if self._is_hive_3 else gap
        return "Readers could see it empty for a moment, while Hive swaps its files."

    def partition_versions(self, table: Table) -> dict[str, str] | None:
        stored = self.describe(table.name)
        # The metastore does not know when the files of an external table change.
        if stored.external or stored.view:
            return None
        # An ACID table's files are in subfolders, which the file totals leave out.
        if stored.transactional or _WRITE_TIME not in stored.properties:
            return None
        files = self._file_totals(table)
        if not stored.partition_by:
            return {"": repr([*(stored.properties.get(name) for name in _WRITE_PROPERTIES), files])}
        by_partition = self._partition_facts(stored)
        # Hive 4's plan has no time of the last write.
        if not all(any(f.startswith(_WRITE_TIME) for f in facts) for facts in by_partition.values()):
            return None
        # Files that were put straight into a folder could be in any partition.
        all_facts = [fact for facts in by_partition.values() for fact in facts]
        unknown = [] if _agrees_with_files(all_facts, files) else [files]
        return {first: repr([*facts, *unknown]) for first, facts in by_partition.items() if facts}

    def table_version(self, name: str) -> str | None:
        """Ask the file system. For a partitioned table that would list every folder, so it has no version."""
        stored = self._stored(name)
        # The totals leave out subfolders, which ACID tables have, and external ones may.
        if stored.partition_by or stored.view or stored.external or stored.transactional:
            return None
        totals = self._file_totals(stored)
        return repr(totals) if len(totals) == len(_FILE_FACTS) else None

    def stored_bytes(self, table: Table, values: Sequence[str]) -> int | None:
        """Ask the file system, which starts no job. The metastore's sizes are often missing or old."""
        if (stored := self.describe(table.name)).view or stored.transactional:
            return None
        specs: list[list[exp.Expr]] = [[]]
        if stored.partition_by:
            wanted = set(values)
            specs = [partition_spec(stored, p) for p in self.partitions(stored) if p[0] in wanted]
        if len(specs) > _MAX_SIZED_PARTITIONS:
            return None
        with self.session():
            # With PARTITION, Hive looks for the table in the current database, whichever one is named.
            database = exp.to_identifier(table.name.split(".")[0], quoted=True)
            self._send(ClientRequest(self._sql("use", database=database), "command"))
            sizes = [self._file_totals(table, spec).get("totalFileSize") for spec in specs]
        return None if None in sizes else sum(filter(None, sizes))

    def _partition_facts(self, table: StoredTable) -> dict[str, list[str]]:
        """Return the metastore's facts about the last writes, by the value of the first partition column."""
        # Only the plan lists the properties of all partitions in one statement.
        plan = "\n".join(
            line for (line,) in self._send_named("partitions_in_full", table=build.table(table.name)).rows
        )
        by_partition: dict[str, list[str]] = {}
        for values, properties in _PARTITION.findall(plan):
            write_facts = re.findall(rf"(?m)^ *(?:{'|'.join(_WRITE_PROPERTIES)}) .*", properties)
            for first in re.findall(rf"(?m)^ *{re.escape(table.partition_by[0])} (.*)", values)[:1]:
                by_partition.setdefault(first, []).extend(fact.strip() for fact in write_facts)
        return by_partition

    def _file_totals(self, table: Table, partition: Sequence[exp.Expr] = ()) -> dict[str, int]:
        """Return the file system's totals for a partition, or for all the table's folders."""
        database, name = (exp.to_identifier(part, quoted=True) for part in table.name.split("."))
        statement = "partition_files" if partition else "files"
        reply = self._send_named(statement, database=database, name=name, partition=partition)
        facts = (line.partition(":") for (line,) in reply.rows)
        return {fact: int(value) for fact, _, value in facts if fact in _FILE_FACTS and value.isdigit()}

    def _rewrite(self, tree: exp.Expr) -> exp.Expr:
        rewrite_for_hive(tree)
        keep_digits_on_hive(tree)
        hide_long_in_lists(tree)
        return escape_strings(tree)

    def _fetch_rows(self, query: exp.Query) -> pa.Table:
        reply = self._send(ClientRequest(self.render(query)))
        types = reply.types
        if _NESTED.intersection(types):
            # With no plan, the nested values stay the text that Hive sent.
            full = self._full_types(query, len(types)) or ["string"] * len(types)
            types = [whole if sent in _NESTED else sent for sent, whole in zip(types, full, strict=True)]
        return to_arrow(
            reply.names, [parse_result_type(type_text, "hive") for type_text in types], reply.rows
        )

    def _full_types(self, query: exp.Query, count: int) -> list[str]:
        """Return a query's full column types from its plan. A result says only `array`, with no item type."""
        try:
            plan = "\n".join(line for (line,) in self._send_named("plan", rows=_for_planning(query)).rows)
        except EngineError:
            return []
        match = _RESULT_TYPES.search(plan)
        types, depth = [""], 0
        for character in match[1] if match else "":
            depth += (character == "<") - (character == ">")
            if character == ":" and not depth:
                types.append("")
            else:
                types[-1] += character
        return types if match and len(types) == count else []

    def _describe(self, name: str) -> StoredTable:
        return read_description(name, self._send_named("describe", table=build.table(name)).rows)

    def _replace(self, replacement: Replacement, stored: StoredTable) -> None:
        # Hive 2.3 fails in the job that merges small Parquet files.
        for setting in _MERGE_SETTINGS if stored.stored_as == "parquet" else ():
            self._write("switch_off", setting=exp.Var(this=setting))
        for setting in filter(self._knows_setting, _BUCKET_SETTINGS if stored.buckets else ()):
            self._write("switch_on", setting=exp.Var(this=setting))
        if stored.transactional and not self._is_hive_3:
            self._delete_and_insert(replacement, stored)
        elif not self._truncate_instead(replacement, stored):
            super()._replace(replacement, stored)

    def _truncate_instead(self, replacement: Replacement, stored: StoredTable) -> bool:
        """On Hive 3.1 with Tez, an overwrite with no rows keeps the old ones (HIVE-18702)."""
        if stored.partition_by or stored.external or self._script is not None or not self._is_hive_3:
            return False
        for name in filter(None, (replacement.rows, replacement.rest)):
            if self.query(build.select([build.literal(1)], name).limit(1)).num_rows:
                return False
        return self._try_truncate("empty_table", table=build.table(stored.name))

    def _delete_and_insert(self, replacement: Replacement, stored: StoredTable) -> None:
        """Before Hive 3, an ACID table takes no INSERT OVERWRITE."""
        table, partitions = build.table(stored.name), replacement.slice.partitions
        condition = replacement.slice.condition(stored) if partitions is not None else None
        self._write("delete", table=table, condition=condition or exp.true())
        for rows in self._new_rows(replacement, stored):
            if stored.partition_by:
                columns = build.columns(stored.partition_by)
                self._write("append_partitions", table=table, columns=columns, rows=rows)
            else:
                self._write("append", table=table, rows=rows)
        for partition in replacement.emptied:
            self._write("add_partition", table=table, partition=partition_spec(stored, partition))
        for partition in replacement.dropped:
            self._write("drop_partition", table=table, partition=partition_spec(stored, partition))

    def _new_rows(self, replacement: Replacement, stored: StoredTable) -> Iterator[exp.Select]:
        for rows in super()._new_rows(replacement, stored):
            # Tez writes each side of a UNION ALL to a subfolder, which Spark and Trino read as empty.
            # A shuffle after the union prevents that, and buckets have one already.
            if replacement.rest and not stored.buckets:
                rows.set("distribute", exp.Distribute(expressions=build.columns(replacement.slice.columns)))
            yield rows

    def _knows_setting(self, name: str) -> bool:
        return self._send_named("setting", setting=exp.Var(this=name)).rows[0][0].startswith(f"{name}=")

    @cached_property
    def _is_hive_3(self) -> bool:
        """Return whether this is Hive 3 or later, by a setting that came with it. Hive 1 has no version()."""
        return self._knows_setting("hive.create.as.insert.only")

    def _upload(self, name: str, rows: pa.Table) -> None:
        """Write each row into one column as delimited text, then add the columns that read its fields."""
        columns = [Column(field.name, field.type) for field in rows.schema]
        # In a text table [''] looks like [], and [NULL] like NULL. So the item is sent twice, and cut later.
        doubled = [column for column in columns if _has_lone_blank(rows[column.name])]
        lines = build.table(f"{name}_lines" if doubled else name)
        self._create_in_database(name, lambda: self._write("create_lines", table=lines))
        # That statement's inner explode keeps Hive from splitting the text in its plan, which is slow.
        for batch in upload_encoding.batches(_lines(rows, doubled), MAX_CHARACTERS):
            self._write("append_lines", table=lines, lines=build.literal(batch))
        flags = {column: Column(f"sqlkit_doubled_{n}", pa.bool_()) for n, column in enumerate(doubled)}
        self._write(
            "add_columns", table=lines, columns=list(map(column_definition, [*columns, *flags.values()]))
        )
        self._write("escape_by_backslash", table=lines)
        if doubled:
            outputs = []
            for column in columns:
                value: exp.Expr = build.column(column.name)
                if column in flags:
                    first = build.call(
                        "array", exp.Bracket(this=value.copy(), expressions=[build.literal(0)])
                    )
                    value = build.when(build.column(flags[column].name), first, value)
                outputs.append(build.named(value, column.name))
            self.stage(name, build.select(outputs, lines))
            self.drop([f"{name}_lines"])

    def _file_path(self, table: str) -> exp.Expr:
        return build.column(FILE_COLUMN, table)

    def _texts(self, value: exp.Expr, kind: pa.DataType) -> list[exp.Expr]:
        return hive_row_text.texts(value, kind)

    def _md5(self, text: exp.Expr) -> exp.Expr:
        if self._has_md5:
            return super()._md5(text)
        digests = build.literal("org.apache.commons.codec.digest.DigestUtils")
        return build.call("reflect", digests, build.literal("md5Hex"), text)

    @cached_property
    def _has_md5(self) -> bool:
        """Return whether md5() exists. It came with Hive 1.3, and such clusters often forbid reflect()."""
        return "does not exist" not in self._send_named("function", name=exp.Var(this="md5")).rows[0][0]


def _agrees_with_files(write_facts: list[str], files: Mapping[str, int]) -> bool:
    """Return whether the metastore's properties of all partitions agree with the file system's totals."""

    def numbers(name: str) -> list[int]:
        return [int(fact.partition(" ")[2]) for fact in write_facts if fact.startswith(f"{name} ")]

    count, size, changed = (files.get(fact, 0) for fact in _FILE_FACTS)
    is_known = changed / 1000 <= max(numbers(_WRITE_TIME), default=0) + _CLEANUP_SECONDS
    return is_known and (count, size) == (sum(numbers("numFiles")), sum(numbers("totalSize")))


def _for_planning(query: exp.Query) -> exp.Query:
    """Return a query with the same column types that Hive can explain."""
    query, names = query.copy(), set[str]()
    for number, output in enumerate(list(query.selects)):
        # A subquery cannot have two columns of one name.
        if output.output_name.lower() in names and not output.is_star:
            output.replace(build.named(output.unalias().copy(), f"sqlkit_{number}"))
        elif output.output_name:
            names.add(output.output_name.lower())
    for node in reversed(list(query.walk())):
        function = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        if (isinstance(node, exp.Array | exp.VarMap) or function in ("array", "map")) and not node.find(
            exp.Column
        ):
            # Some builds of Hive 2.3 drop the session when they estimate the size of a constant array.
            node.replace(build.when(build.call("rand") < 1, node))
    return query


def _is_lone_blank(value: Any) -> bool:
    """Return whether an array holds just one empty text or one NULL."""
    return value in ([""], [None])


def _has_lone_blank(column: pa.ChunkedArray) -> bool:
    return pa.types.is_list(column.type) and any(
        _is_lone_blank(value.as_py()) for value in column if value.is_valid and len(value) == 1
    )


def _lines(rows: pa.Table, doubled: list[Column]) -> Iterator[str]:
    fields, names = [(f.name, f.type) for f in rows.schema], {column.name for column in doubled}
    for number, row in enumerate(upload_encoding.iter_rows(rows), 1):
        cells, flags = [""], []
        for value, (name, kind) in zip(row, fields, strict=True):
            if name in names:
                flags.append(str(_is_lone_blank(value)))
                value = value * 2 if _is_lone_blank(value) else value
            try:
                cells.append(upload_encoding.hive_cell(value, kind))
            except InputError as error:
                raise InputError(
                    f"Row {number:,}, column {name} cannot reach Hive exactly: {error}."
                ) from error
        yield "\x01".join([*cells, *flags])
