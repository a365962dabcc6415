"""Convert staged rows to the columns of a mapped table, keeping the values of its extra columns."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.parsing.user_sql import as_user_sql
from sqlkit.sql.rewriting.mapping import TableMapping
from sqlkit.sql.tables import Column, Table

_ROW, _KEY, _FILL = "sqlkit_row", "sqlkit_key", "sqlkit_fill_"


def written_table(engine: Engine, mapping: TableMapping) -> Table:
    """Return the stored table with every column that a write fills."""
    stored = mapping.stored
    if not mapping.extra:
        return stored
    described = engine.describe(stored.name)
    if missing := [name for name in mapping.extra if not described.find(name)]:
        raise RefusedError(
            f"{stored.short_name} has no column {missing[0]}, which its mapping keeps or fills."
        )
    extra = (Column(name, described.column(name).type) for name in mapping.extra)
    data_columns = len(stored.columns) - len(stored.partition_by)
    return replace(stored, columns=(*stored.columns[:data_columns], *extra, *stored.columns[data_columns:]))


class MappedWriter:
    """Builds the query that turns staged rows into stored rows. Only `Staging` calls it.

    An unchanged row keeps all its extra values. A changed row keeps those of its key, unless the mapping
    fills them.
    """

    def __init__(
        self, engine: Engine, mapping: TableMapping, key: Sequence[str], moves_rows: bool = False
    ) -> None:
        self._engine, self._mapping = engine, mapping
        self.table = written_table(engine, mapping)
        key_names = set(key) if moves_rows else {*mapping.table.partition_by, *key}
        self._key = [column for column in mapping.present if not key or column.name in key_names]
        self.kept = [self.table.column(name) for name in mapping.extra if name not in mapping.fills]

    def rows(self, new: build.Source, old: str | None) -> exp.Query:
        """Select the rows to store. `new` has the columns of tables/, and `old` has the stored ones.

        Without `old`, every row counts as new.
        """
        mapping, new = self._mapping, self._with_fills(new)
        outputs = {
            mapping.stored_name(column.name): mapping.stored_value(column) for column in mapping.present
        }
        outputs |= {name: self._fill(name) or exp.null() for name in mapping.extra}
        if old is None or not mapping.extra:
            return build.select([build.typed(outputs[c.name], c) for c in self.table.columns], new)
        for number, name in enumerate(mapping.extra):
            same_row, same_key = (build.column(f"{hash_name}_{number}") for hash_name in (_ROW, _KEY))
            is_new = build.column(f"{_ROW}_found").is_(exp.null())
            outputs[name] = build.when(is_new, self._fill(name) or same_key, same_row)
        query = build.select(
            [build.typed(outputs[c.name], c) for c in self.table.columns], self._with_hashes(new)
        )
        for hash_name in (_ROW, _KEY) if self.kept else (_ROW,):
            same = build.column(f"{hash_name}_found").eq(build.column(hash_name))
            query = query.join(
                build.relation(self._old_values(hash_name, old), hash_name.removeprefix("sqlkit_")),
                on=same,
                join_type="left",
            )
        return query

    @property
    def sample_columns(self) -> list[str]:
        return [*self._mapping.stored_names(c.name for c in self._key), *(c.name for c in self.kept)]

    def with_kept_values(self, stored_rows: str) -> exp.Query:
        """Select the keys and kept values of the rows that have any, each with a hash of both."""
        key = [self.table.column(self._mapping.stored_name(column.name)) for column in self._key]
        key_values = [build.named(self._mapping.read(c), s.name) for c, s in zip(self._key, key, strict=True)]
        kept = build.columns(column.name for column in self.kept)
        filled = build.any_of([value.is_(exp.null()).not_() for value in kept])
        hashed = build.named(self._engine.row_hash([*key, *self.kept]), "sqlkit_hash")
        return build.select([exp.Star(), hashed], build.select([*key_values, *kept], stored_rows, filled))

    def _fill(self, name: str) -> exp.Expr | None:
        return build.column(_FILL + name) if name in self._mapping.fills else None

    def _with_fills(self, rows: build.Source) -> build.Source:
        fills = [build.typed(fill, self.table.column(name)) for name, fill in self._mapping.fills.items()]
        renamed = (build.named(fill.unalias(), _FILL + fill.alias) for fill in fills)
        return (
            as_user_sql(build.select([exp.Star(), *renamed], rows), self._mapping.origin) if fills else rows
        )

    def _with_hashes(self, rows: build.Source) -> exp.Query:
        hashes = {_ROW: self._engine.row_hash(self._mapping.present), _KEY: self._engine.row_hash(self._key)}
        return build.select([exp.Star(), *(build.named(value, name) for name, value in hashes.items())], rows)

    def _old_values(self, hash_name: str, old: str) -> exp.Query:
        """Select the extra values of one old row for each row hash, or for each key hash."""
        extra = [
            replace(self.table.column(n), name=f"{hash_name}_{i}") for i, n in enumerate(self._mapping.extra)
        ]
        carried = (
            build.named(build.column(n), c.name) for n, c in zip(self._mapping.extra, extra, strict=True)
        )
        values = {"key": [build.column(hash_name)], "preference": [self._engine.row_hash(extra)]}
        rows = {"input_rows": self._with_hashes(self._mapping.view(old, carried))}
        outputs = [
            build.named(build.column(hash_name), f"{hash_name}_found"),
            *build.columns(c.name for c in extra),
        ]
        return build.select(outputs, packaged_query(__file__, "latest_rows").bind(values, rows))
