"""Rewrite a viewer's query so that it reads each table with the sensitive columns already masked.

No expression, filter or join in the query can then reveal a value, since none of them sees one.
"""

import re
from collections.abc import Iterable, Sequence

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.masking.columns import SensitiveMarks, is_work_table, marked_columns, sensitive_in
from sqlkit.project import Project
from sqlkit.project.redaction import MASK
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.parsing.user_sql import NATIVE, USER_SQL, mark_user_sql
from sqlkit.sql.tables import FILE_COLUMN, Table, full_name, short_name
from sqlkit.sql.types import Fetch

_UNSAFE_FUNCTIONS = ("reflect", "reflect2", "try_reflect", "java_method", "in_file", "identifier")


def must_mask(project: Project) -> bool:
    """Return whether the user is a viewer. A user who may not write may not see sensitive values either."""
    return project.role_refusal() is not None


def mask_sources(
    project: Project, query: exp.Query, fetch: Fetch, engine: Engine | None = None
) -> tuple[exp.Query, list[str]]:
    """Return `query` over masked tables, and the masked columns. `fetch` takes the table names of `query`."""
    sensitive = _sensitive_tables(project, query, fetch, engine)
    if not sensitive:
        return query, []
    query = query.copy()
    reads_file_names = any(column.name.lower() == FILE_COLUMN for column in query.find_all(exp.Column))
    for reference in list(table_references(query)):
        if names := sensitive.get(name := full_name(reference)):
            columns, masked = names
            table = project.as_stored().tables.get(name) or project.tables.get(name)
            if reads_file_names:
                # A file's path holds its partition's values.
                hidden = set(map(str.lower, masked))
                shows_path = table and hidden.isdisjoint(map(str.lower, table.partition_by))
                columns, masked = [*columns, FILE_COLUMN], [*masked, *([] if shows_path else [FILE_COLUMN])]
            _require_safe_sample(reference, table, masked)
            _replace_with_masked(reference, columns, masked)
    return query, list(dict.fromkeys(name for _, masked in sensitive.values() for name in masked))


def require_nothing_sensitive(project: Project, query: exp.Query, fetch: Fetch, engine: Engine) -> None:
    """Refuse a viewer's query in an engine's own dialect if it may read a sensitive column.

    Such a query is sent as it is written, so nothing in it can be masked.
    """
    sensitive = {
        name: masked for name, (_, masked) in _sensitive_tables(project, query, fetch, engine).items()
    }
    # The engine may find a table where our parser sees a string or an alias.
    natives = filter(None, (node.meta_get(NATIVE) for node in query.find_all(exp.Query)))
    text = " ".join(native.text[start : end + 1] for native in natives for start, end in native.tokens)
    marks, words = SensitiveMarks(project), set(re.findall(r"\w+", text.lower()))
    for table in project.as_stored().tables.values():
        if table.name.rpartition(".")[2] in words and (
            masked := marked_columns(table.names, marks.in_table(table.name))
        ):
            sensitive[table.name] = masked
    for name, masked in sensitive.items():
        raise RefusedError(
            f"{short_name(name)} has the sensitive column {masked[0]}, so a viewer reads it only in HiveQL."
        )


def require_visible(project: Project, table: Table, columns: Iterable[str | None]) -> None:
    """Refuse a viewer if any of these columns is sensitive. Use it where masking would spoil the result."""
    if must_mask(project):
        hidden = set(map(str.lower, sensitive_in(project, table)))
        for name in (name for name in columns if name and name.lower() in hidden):
            raise RefusedError(
                f"This shows {name} of {table.short_name}, which is sensitive. Ask an operator."
            )


def _sensitive_tables(
    project: Project, query: exp.Query, fetch: Fetch, engine: Engine | None
) -> dict[str, tuple[list[str], list[str]]]:
    """For each table of `query` that has sensitive columns, return all its columns and the sensitive ones."""
    _require_only_tables(project, query)
    marks, tables = SensitiveMarks(project, engine), {}
    for name in sorted(table_names(query)):
        if marked := marks.in_table(name):
            columns = fetch(build.select([exp.Star()], name).limit(0)).column_names
            if masked := marked_columns(columns, marked):
                tables[name] = (columns, masked)
    return tables


def _require_only_tables(project: Project, query: exp.Query) -> None:
    """Refuse every way of reading rows other than a plain table name, since it would bypass the masks."""
    references = {id(table) for table in table_references(query)}
    for node in query.walk():
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            name = full_name(node)
            # A name with other characters can be a file path on Spark, or a table's metadata on Trino.
            allowed = id(node) not in references or re.fullmatch(r"\w+\.\w+", name)
            forbidden = "" if allowed and not is_work_table(project, name) else short_name(name)
        elif isinstance(node, exp.Table | exp.TableFromRows):
            forbidden = "a table function"
        elif isinstance(node, exp.Anonymous) and node.name.lower() in _UNSAFE_FUNCTIONS:
            forbidden = f"{node.name}()"
        elif isinstance(node, exp.With) and node.recursive:
            forbidden = "WITH RECURSIVE"
        else:
            forbidden = (
                node.key.upper() if isinstance(node, exp.QueryTransform | exp.Pivot | exp.Command) else ""
            )
        if forbidden:
            raise RefusedError(
                f"A viewer reads only the warehouse's tables and views, and cannot use {forbidden}."
            )


def _require_safe_sample(reference: exp.Table, table: Table | None, masked: Sequence[str]) -> None:
    """Refuse a bucket sample on a masked column. It is taken before masking, so it would hint at values."""
    sample = reference.args.get("sample")
    if not sample or not sample.args.get("bucket_numerator"):
        return
    if key := sample.args.get("bucket_field"):
        used = [name.name.lower() for name in key.find_all(exp.Identifier)]
        is_safe = not key.find(exp.Star, exp.Query) and not marked_columns(masked, used)
    else:
        is_safe = table is not None and not marked_columns(masked, [c.lower() for c in _bucketed_by(table)])
    if not is_safe:
        raise RefusedError(
            f"{reference.name} has sensitive columns. A viewer samples it ON other columns, or ON rand()."
        )


def _bucketed_by(table: Table) -> Sequence[str]:
    return table.buckets.columns if table.buckets else ()


def _replace_with_masked(reference: exp.Table, columns: Sequence[str], masked: Sequence[str]) -> None:
    """Replace a table reference by a subquery in which the `masked` columns are masked."""

    def output(name: str) -> exp.Expr:
        value = build.column(name)
        filled = value.is_(exp.null()).not_()
        return build.named(build.when(filled, build.literal(MASK)), name) if name in masked else value

    # The full name keeps a CTE of the query from taking the table's place.
    stored, alias = build.table(full_name(reference)), reference.alias_or_name
    stored.set("sample", reference.args.get("sample"))
    rows = build.select(map(output, columns), stored, alias=alias)
    if origin := reference.parent_select and reference.parent_select.meta_get(USER_SQL):
        mark_user_sql(rows, origin, deep=False)
    relation = build.relation(rows, alias)
    for part in ("joins", "laterals", "alias"):
        relation.set(part, reference.args.get(part) or relation.args.get(part))
    reference.replace(relation)
