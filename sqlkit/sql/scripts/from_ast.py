"""Convert sqlglot's trees of SELECT, INSERT and CREATE to statements. An unknown clause is refused."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.create_table import table_from_create
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.token_reader import constant_text
from sqlkit.sql.tables import full_name, short_name

_FORMAT_CLAUSES = (
    exp.FileFormatProperty,
    exp.RowFormatDelimitedProperty,
    exp.RowFormatSerdeProperty,
    exp.SerdeProperties,
)
_VIEW_CLAUSES = (exp.SchemaCommentProperty, exp.Property)
_TABLE_CLAUSES = (
    *_FORMAT_CLAUSES,
    *_VIEW_CLAUSES,
    exp.ExternalProperty,
    exp.TemporaryProperty,
    exp.LikeProperty,
    exp.LocationProperty,
    exp.PartitionedByProperty,
    exp.ClusteredByProperty,
)


def statements_from_ast(tree: exp.Expr) -> list[s.Statement]:
    if isinstance(tree, exp.Query):
        return [s.Select(_read_only_query(tree))]
    if isinstance(tree, exp.Insert):
        return [_insert(tree)]
    if isinstance(tree, exp.MultitableInserts):
        return list(_multi_insert(tree))
    if isinstance(tree, exp.Create) and tree.kind == "TABLE":
        return [_create_table(tree)]
    if isinstance(tree, exp.Create) and tree.kind == "VIEW":
        return [_create_view(tree)]
    if isinstance(tree, exp.Alter) and tree.kind == "VIEW" and isinstance(tree.actions[0], exp.Query):
        return [s.CreateView(full_name(tree.this), _read_only_query(tree.actions[0]), [], "", "alter")]
    raise InputError(
        "this statement is not supported, or one of its clauses is mistyped or out of order. CREATE makes "
        "a DATABASE, a TABLE or a VIEW. A table's clauses go in this order: COMMENT, PARTITIONED BY, "
        "CLUSTERED BY, ROW FORMAT, STORED AS, LOCATION, TBLPROPERTIES."
    )


def _read_only_query(tree: exp.Expr | None) -> exp.Query:
    if not isinstance(tree, exp.Query) or tree.find(exp.DML, exp.DDL, exp.Into, exp.Command, exp.Lock):
        raise InputError("only a SELECT that just reads is allowed here.")
    if any(not select.expressions for select in tree.find_all(exp.Select)):
        raise InputError("a SELECT names nothing to select.")
    while isinstance(tree, exp.Subquery) and tree.is_wrapper:
        tree = tree.this
    return cast(exp.Query, tree.copy())


def _insert(tree: exp.Insert) -> s.Insert:
    if isinstance(tree.this, exp.Directory):
        raise InputError("no SQL writes a file here. Download the rows of the SELECT instead.")
    _require_only_args(tree, "this", "expression", "overwrite", "with_")
    target = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    if not isinstance(target, exp.Table):
        raise InputError("INSERT needs the name of a table.")
    _require_only_args(target, "this", "db", "partition")
    rows = tree.expression if isinstance(tree.expression, exp.Values) else _read_only_query(tree.expression)
    if ctes := tree.args.get("with_"):
        inner_ctes = rows.args.get("with_")
        rows.set(
            "with_",
            exp.With(expressions=[*ctes.expressions, *(inner_ctes.expressions if inner_ctes else ())]),
        )
    terms = target.args["partition"].expressions if target.args.get("partition") else []
    spec = [
        s.PartitionTerm(term.this.name.lower(), constant_text(term.expression))
        if isinstance(term, exp.EQ)
        else s.PartitionTerm(term.name.lower())
        for term in terms
    ]
    columns = [name.name for name in tree.this.expressions] if isinstance(tree.this, exp.Schema) else []
    return s.Insert(full_name(target), spec, columns, rows, bool(tree.args.get("overwrite")))


def _multi_insert(tree: exp.MultitableInserts) -> list[s.Insert]:
    """Convert `FROM t INSERT ... INSERT ...` to separate INSERTs, which run one after another."""
    inserts: list[s.Insert] = []
    for insert in tree.expressions:
        if not isinstance(select := insert.expression, exp.Select) or select.args.get("from_"):
            raise InputError("after FROM, each INSERT takes a SELECT with no FROM of its own.")
        source = tree.args["source"].copy()
        for part in ("joins", "laterals"):
            select.set(part, [*(source.args.pop(part, None) or ()), *(select.args.get(part) or ())])
        select.set("from_", exp.From(this=source))
        if ctes := tree.args.get("with_"):
            insert.set("with_", ctes.copy())
        inserts.append(_insert(insert))
        if overlap := table_names(inserts[-1].rows).intersection(earlier.table for earlier in inserts[:-1]):
            raise InputError(f"{short_name(min(overlap))} is read and written; give each INSERT a statement.")
    return inserts


def _create_table(tree: exp.Create) -> s.CreateTable:
    _require_only_args(tree, "this", "kind", "expression", "exists", "properties")
    clauses = _supported_clauses(tree, _TABLE_CLAUSES)
    like = next((full_name(c.this) for c in clauses if isinstance(c, exp.LikeProperty)), None)
    query = _read_only_query(tree.expression) if tree.expression else None
    if [isinstance(tree.this, exp.Schema), bool(like), bool(query)].count(True) != 1:
        raise InputError("CREATE TABLE takes one of these: a list of columns, LIKE, or AS SELECT.")
    if like or query:
        if any(isinstance(c, exp.PartitionedByProperty | exp.ClusteredByProperty) for c in clauses):
            raise InputError("with LIKE or AS SELECT, Hive takes no PARTITIONED BY and no CLUSTERED BY.")
    elif not tree.this.expressions:
        raise InputError("a table needs a column.")
    for constraint in tree.this.find_all(exp.ColumnConstraint):
        if not isinstance(constraint.kind, exp.CommentColumnConstraint):
            raise InputError(f"Hive 2 has no {constraint.sql('hive')} for a column; leave it out.")
    table = table_from_create(tree, [] if like or query else None)
    if query and table.external:
        raise InputError("Hive cannot create an external table AS SELECT.")
    if like:
        table = replace(table, comment="")
    has_format = any(isinstance(clause, _FORMAT_CLAUSES) for clause in clauses)
    temporary = any(isinstance(clause, exp.TemporaryProperty) for clause in clauses)
    return s.CreateTable(table, bool(tree.args.get("exists")), like, query, has_format, temporary)


def _create_view(tree: exp.Create) -> s.CreateView:
    _require_only_args(tree, "this", "kind", "expression", "exists", "replace", "properties")
    comments = [
        c.this.name
        for c in _supported_clauses(tree, _VIEW_CLAUSES)
        if isinstance(c, exp.SchemaCommentProperty)
    ]
    definitions = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
    columns = [
        (c.name, "".join(n.name for n in c.find_all(exp.CommentColumnConstraint))) for c in definitions
    ]
    return s.CreateView(
        full_name(tree.this.this if definitions else tree.this),
        _read_only_query(tree.expression),
        columns,
        "".join(comments),
        "keep" if tree.args.get("exists") else "replace" if tree.args.get("replace") else "refuse",
    )


def _supported_clauses(tree: exp.Create, supported: Iterable[type[exp.Expr]]) -> list[exp.Expr]:
    clauses: list[exp.Expr] = tree.args["properties"].expressions if tree.args.get("properties") else []
    for clause in clauses:
        if type(clause) not in supported:
            raise InputError(f"{clause.sql('spark') or clause.key} is not supported in CREATE {tree.kind}.")
    return clauses


def _require_only_args(tree: exp.Expr, *allowed: str) -> None:
    if extra := next((part for part, value in tree.args.items() if value and part not in allowed), None):
        name = {"replace": "OR REPLACE", "exists": "IF EXISTS"}.get(extra, extra.upper())
        raise InputError(f"this statement has a clause that is not supported ({name}).")
