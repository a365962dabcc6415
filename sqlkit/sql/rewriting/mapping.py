"""Map a table as tables/ defines it to the table that a warehouse really stores."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated

import pyarrow as pa
from msgspec import Meta, Struct
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.parsing.user_sql import parse_user_expression, with_file_positions
from sqlkit.sql.tables import Column, Table, full_name

TableName = Annotated[str, Meta(pattern=r"^(\w+\.)?\w+$")]


class MappingSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The settings of a mapping, as its TOML file gives them."""

    name: TableName | None = None
    columns: dict[str, str] = {}
    """The stored name for each column's name in tables/."""
    absent: list[str] = []
    labels: dict[str, dict[str, str | Annotated[list[str], Meta(min_length=1)]]] = {}
    """Per column: the stored forms of each value."""
    keep_labels: bool = True
    null_means: dict[str, str] = {}
    keep: list[str] = []
    """Stored columns that tables/ lacks. A row keeps its old value as long as its key exists."""
    fill: dict[str, str] = {}
    """Other columns that tables/ lacks, each with the SQL for its value in a new or changed row."""
    overwrite_external: bool = False


class TableMapping:
    """Translates names and values between the defined table ("ours") and the stored one.

    Tasks and pages use only the defined table. `resolve` rewrites their queries, and staging their writes.
    """

    def __init__(
        self, table: Table, spec: MappingSpec | None = None, origin: str = "", text: str = ""
    ) -> None:
        """`origin` and `text` are the name and the content of the file that holds `spec`."""
        self.table, self.spec, self.origin = table, (spec := spec or MappingSpec()), origin
        self._names = {table.column(ours).name: stored for ours, stored in spec.columns.items()}
        self._absent = {table.column(name).name for name in spec.absent}
        self._labels = {
            self._text_column(name): {ours: [s] if isinstance(s, str) else s for ours, s in labels.items()}
            for name, labels in spec.labels.items()
            if labels
        }
        self._nulls = {table.column(name).name: value for name, value in spec.null_means.items()}
        self.fills = {
            name.lower(): with_file_positions(parse_user_expression(sql, name), sql, text)
            for name, sql in spec.fill.items()
        }
        self.extra = [name.lower() for name in (*spec.keep, *spec.fill)]
        self.reshapes = bool(self._names or self._absent or self._labels or self._nulls)
        self.present = [column for column in table.columns if column.name not in self._absent]
        self.stored = replace(
            table,
            name=full_name(spec.name or table.name),
            columns=tuple(replace(column, name=self.stored_name(column.name)) for column in self.present),
            partition_by=tuple(map(self.stored_name, table.partition_by)),
            overwritable=spec.overwrite_external,
        )
        self._validate()

    def stored_name(self, column: str) -> str:
        return self._names.get(column, column)

    def stored_names(self, columns: Iterable[str]) -> list[str]:
        return [self.stored_name(name) for name in columns if name not in self._absent]

    @property
    def our_names(self) -> dict[str, str]:
        return {theirs: ours for ours, theirs in self._names.items()}

    def read(self, column: Column) -> exp.Expr:
        """Return the expression for a defined column, over a stored row."""
        if column.name in self._absent:
            return build.typed(exp.null(), column).unalias()
        value: exp.Expr = build.column(self.stored_name(column.name))
        if labels := self._labels.get(column.name):
            value = _cases(((build.is_in(value.copy(), s), ours) for ours, s in labels.items()), value)
        if column.name in self._nulls:
            default = build.typed(build.literal(self._nulls[column.name]), column).unalias()
            value = exp.Coalesce(this=value, expressions=[default])
        return value

    def stored_value(self, column: Column) -> exp.Expr:
        """Return the expression for a stored column, over a row of the defined table."""
        defined = build.column(column.name)
        value: exp.Expr = defined
        if self.spec.keep_labels and (labels := self._labels.get(column.name)):
            value = _cases(((defined.eq(build.literal(name)), s[0]) for name, s in labels.items()), defined)
        if column.name in self._nulls:
            default = build.typed(build.literal(self._nulls[column.name]), column).unalias()
            value = build.when(defined.neq(default), value)
        return value

    def view(self, source: build.Source, extra_outputs: Iterable[exp.Expr] = ()) -> exp.Select:
        """Select the defined columns from rows that are shaped like the stored table's."""
        return build.select(
            [*(build.named(self.read(c), c.name) for c in self.table.columns), *extra_outputs], source
        )

    def translate(self, expression: exp.Expr) -> exp.Expr:
        """Rewrite an expression over the defined columns as one over the stored columns."""

        def stored(node: exp.Expr) -> exp.Expr:
            column = self.table.find(node.name) if isinstance(node, exp.Column) else None
            return self.read(column) if column else node

        return expression.transform(stored) if self.reshapes else expression

    def _text_column(self, name: str) -> str:
        column = self.table.column(name)
        if not pa.types.is_string(column.type):
            raise InputError(f"labels are for string columns, and {column.name} is not one.")
        return column.name

    def _validate(self) -> None:
        if self.table.stored_as == "json" and self.table.external and (self.reshapes or self.extra):
            raise InputError("a table of JSON files can only be given another name.")
        changed = self._absent.union(self._labels, self._nulls)
        if column := next(iter(changed.intersection(self.table.partition_by)), None):
            raise InputError(f"the partition column {column} can only be given another name.")
        if column := next(iter(self._absent & {*self._names, *self._labels, *self._nulls}), None):
            raise InputError(f"{column} is absent, so it can have no other setting.")
        names = [*(name.lower() for name in self.stored.names), *self.extra]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"the stored column {twice} is used twice.")
        for column, labels in self._labels.items():
            stored_labels = [label for forms in labels.values() for label in set(forms)]
            if len(set(stored_labels)) < len(stored_labels):
                raise InputError(f"one stored label of {column} is mapped to two values.")
        for name, value in self.fills.items():
            if value.find(exp.Query):
                raise InputError(f"the value of {name} can use only the row's own columns.")
            for used in value.find_all(exp.Column):
                self.table.column(used.name)


def resolve(query: exp.Query, mapping_of: Callable[[str], TableMapping | None]) -> exp.Query:
    """Rewrite `query` to read the stored tables. It is copied only if something changes."""
    if not any(mapping_of(full_name(table)) for table in table_references(query)):
        return query
    query = query.copy()
    for reference in list(table_references(query)):
        if mapping := mapping_of(full_name(reference)):
            stored = build.table(mapping.stored.name)
            if sample := reference.args.get("sample"):
                stored.set("sample", sample.pop())
            build.replace_table(reference, mapping.view(stored) if mapping.reshapes else stored)
    return query


def _cases(pairs: Iterable[tuple[exp.Expr, str]], otherwise: exp.Expr) -> exp.Expr:
    ifs = [exp.If(this=condition, true=build.literal(value)) for condition, value in pairs]
    return exp.Case(ifs=ifs, default=otherwise.copy())
