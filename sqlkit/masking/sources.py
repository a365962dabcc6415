"""What a viewer's query reads: each table with its sensitive columns already masked.

No expression, filter or join of the query can then get at a value, since none ever sees one.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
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

Fetch = Callable[[exp.Query], pa.Table]
_BEYOND_TABLES = ("reflect", "reflect2", "try_reflect", "java_method", "in_file", "identifier")


def must_mask(project: Project) -> bool:
    """Whoever may not write may not see sensitive values either."""
    return project.role_refusal() is not None


def mask_sources(
    project: Project, query: exp.Query, fetch: Fetch, engine: Engine | None = None
) -> tuple[exp.Query, list[str]]:
    """`query` over masked tables, and the names of the masked columns. `fetch` sees tables as `query` does."""
    hidden = _hidden(project, query, fetch, engine)
    if not hidden:
        return query, []
    query = query.copy()
    names_files = any(column.name.lower() == FILE_COLUMN for column in query.find_all(exp.Column))
    for reference in list(table_references(query)):
        if found := hidden.get(name := full_name(reference)):
            columns, masked = found
            table = project.as_stored().tables.get(name) or project.tables.get(name)
            if names_files:
                # A file's path holds its partition's values.
                shows_path = table and not set(map(str.lower, masked)) & set(
                    map(str.lower, table.partition_by)
                )
                columns, masked = [*columns, FILE_COLUMN], [*masked, *([] if shows_path else [FILE_COLUMN])]
            _require_fair_sample(reference, table, masked)
            _replace(reference, columns, masked)
    return query, list(dict.fromkeys(name for _, masked in hidden.values() for name in masked))


def require_nothing_sensitive(project: Project, query: exp.Query, fetch: Fetch, engine: Engine) -> None:
    """For a viewer's query that is sent as it is written, so that nothing can be masked in it."""
    found = {name: masked for name, (_, masked) in _hidden(project, query, fetch, engine).items()}
    # The engine may find a table where our parser sees a string or an alias.
    natives = filter(None, (node.meta_get(NATIVE) for node in query.find_all(exp.Query)))
    text = " ".join(each.text[start : end + 1] for each in natives for start, end in each.tokens)
    marks, words = SensitiveMarks(project), set(re.findall(r"\w+", text.lower()))
    for table in project.as_stored().tables.values():
        if table.name.rpartition(".")[2] in words and (
            masked := marked_columns(table.names, marks.in_table(table.name))
        ):
            found[table.name] = masked
    for name, masked in found.items():
        raise RefusedError(
            f"{short_name(name)} has the sensitive column {masked[0]}, so a viewer reads it only in HiveQL."
        )


def require_visible(project: Project, table: Table, columns: Iterable[str | None]) -> None:
    """For what would be wrong or meaningless with these columns masked."""
    if must_mask(project):
        hidden = set(map(str.lower, sensitive_in(project, table)))
        for name in (name for name in columns if name and name.lower() in hidden):
            raise RefusedError(
                f"This shows {name} of {table.short_name}, which is sensitive. Ask an operator."
            )


def _hidden(
    project: Project, query: exp.Query, fetch: Fetch, engine: Engine | None
) -> dict[str, tuple[list[str], list[str]]]:
    """For each table that has sensitive columns: all its columns, and those."""
    _require_only_tables(project, query)
    marks, found = SensitiveMarks(project, engine), {}
    for name in sorted(table_names(query)):
        if marked := marks.in_table(name):
            columns = fetch(build.select([exp.Star()], name).limit(0)).column_names
            if masked := marked_columns(columns, marked):
                found[name] = (columns, masked)
    return found


def _require_only_tables(project: Project, query: exp.Query) -> None:
    """Any other way to rows would pass the masks by."""
    references = {id(table) for table in table_references(query)}
    for node in query.walk():
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            name = full_name(node)
            # Spark reads a path, and Trino a table's metadata, under a name of other characters.
            allowed = id(node) not in references or re.fullmatch(r"\w+\.\w+", name)
            what = "" if allowed and not is_work_table(project, name) else short_name(name)
        elif isinstance(node, exp.Table | exp.TableFromRows):
            what = "a table function"
        elif isinstance(node, exp.Anonymous) and node.name.lower() in _BEYOND_TABLES:
            what = f"{node.name}()"
        elif isinstance(node, exp.With) and node.recursive:
            what = "WITH RECURSIVE"
        else:
            what = node.key.upper() if isinstance(node, exp.QueryTransform | exp.Pivot | exp.Command) else ""
        if what:
            raise RefusedError(
                f"A viewer reads only the warehouse's tables and views, and cannot use {what}."
            )


def _require_fair_sample(reference: exp.Table, table: Table | None, masked: Sequence[str]) -> None:
    """It is taken before the masks are put on, and a row's bucket would tell of its value."""
    sample = reference.args.get("sample")
    if not sample or not sample.args.get("bucket_numerator"):
        return
    if key := sample.args.get("bucket_field"):
        used = [name.name.lower() for name in key.find_all(exp.Identifier)]
        fair = not key.find(exp.Star, exp.Query) and not marked_columns(masked, used)
    else:
        fair = table is not None and not marked_columns(masked, [c.lower() for c in _bucketed_by(table)])
    if not fair:
        raise RefusedError(
            f"{reference.name} has sensitive columns. A viewer samples it ON other columns, or ON rand()."
        )


def _bucketed_by(table: Table) -> Sequence[str]:
    return table.buckets.columns if table.buckets else ()


def _replace(reference: exp.Table, columns: Sequence[str], masked: Sequence[str]) -> None:
    def output(name: str) -> exp.Expr:
        value = build.column(name)
        filled = value.is_(exp.null()).not_()
        return build.named(build.when(filled, build.literal(MASK)), name) if name in masked else value

    # Named in full, so that no WITH step of the query can stand in for it.
    stored, alias = build.table(full_name(reference)), reference.alias_or_name
    stored.set("sample", reference.args.get("sample"))
    rows = build.select(map(output, columns), stored, alias=alias)
    if origin := reference.parent_select and reference.parent_select.meta_get(USER_SQL):
        mark_user_sql(rows, origin, deep=False)
    relation = build.relation(rows, alias)
    for part in ("joins", "laterals", "alias"):
        relation.set(part, reference.args.get(part) or relation.args.get(part))
    reference.replace(relation)
