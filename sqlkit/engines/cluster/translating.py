"""What Spark, Trino and Presto share: users' HiveQL is translated for them, by the types of their tables."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines.cluster.base import Cluster
from sqlkit.sql import build
from sqlkit.sql.files.dialects import with_native_text
from sqlkit.sql.hiveql.clusters import UserFunction, translate
from sqlkit.sql.parsing.user_sql import is_user_query
from sqlkit.sql.rewriting.render import qualify
from sqlkit.sql.rewriting.sampling import sample_buckets
from sqlkit.sql.tables import FILE_COLUMN, Column, Table


class TranslatingCluster(Cluster):
    """It is the translation's Catalog."""

    def render(self, tree: exp.Expr, pretty: bool = False) -> str:
        is_users = any(map(is_user_query, tree.find_all(exp.Select, exp.SetOperation)))
        # TRANSFORM has a refusal of its own.
        if is_users and not tree.find(exp.QueryTransform):
            tree = with_native_text(tree.copy(), self.dialect, self.render)
            with self.session():
                sample_buckets(tree, self.describe, self.dialect)
                qualify(tree)
                tree = translate(tree, self, self.dialect)
        return super().render(tree, pretty)

    def table(self, name: str) -> Table:
        # Asked anew each time: the types that were right a moment ago could give a wrong answer now.
        stored = self.describe(name)
        files = [Column(FILE_COLUMN, pa.string())] * (not stored.view and not stored.find(FILE_COLUMN))
        return replace(stored, columns=(*stored.columns, *files))

    @abstractmethod
    def output_columns(self, sql: str) -> Sequence[Column]: ...

    def file_name(self, table: str, alias: str) -> str:
        select = build.select([build.column(FILE_COLUMN)], table, alias=alias)
        self._name_files(select)
        return self.render(select.selects[0].unalias())

    def user_function(self, name: str, arguments: Sequence[str]) -> UserFunction | None:
        return None
