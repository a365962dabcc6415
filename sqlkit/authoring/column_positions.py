"""Rename a SELECT's columns to the target's. An INSERT matches columns by position, but a task by name."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.dialects.hive import Hive

from sqlkit.authoring.insert_script import InsertScript
from sqlkit.authoring.name_resolution import NameResolver

_LAYOUT_CLAUSES = ("order", "sort", "distribute", "cluster")
_CLAUSES_THAT_SEE_ALIASES = ("where", "group", "having", "qualify", *_LAYOUT_CLAUSES)


def drop_file_layout(query: exp.Query) -> None:
    """Remove a final ORDER, SORT, DISTRIBUTE or CLUSTER BY. Without a LIMIT, they only arrange files."""
    selects = [query, query.right] if isinstance(query, exp.SetOperation) else [query]
    if not any(select.args.get("limit") for select in selects):
        for select in selects:
            for clause in _LAYOUT_CLAUSES:
                select.set(clause, None)


def rename_by_position(
    script: InsertScript, query: exp.Query, resolver: NameResolver, names: Sequence[str]
) -> exp.Query:
    """Return `query` with its columns renamed to `names`. `resolver` must have resolved `query`."""
    first = query
    while not isinstance(first, exp.Select):
        first = first.this
    first.set("expressions", [c for output in first.selects for c in _expand_star(script, output, resolver)])
    if len(first.selects) != len(names):
        raise script.error(
            first.selects[0],
            f"the SELECT has {len(first.selects)} columns, but the target takes {len(names)}: "
            f"{', '.join(names)}.",
        )
    pairs = list(zip(first.selects, names, strict=True))
    changed = [(output, name) for output, name in pairs if _output_name(output) != name.lower()]
    for output, name in changed:
        if _output_name(output) in map(str.lower, names):
            script.notes.append(
                f"The SELECT's {_output_name(output)} goes into {name}, by its position. Check it."
            )
    if first is query and not _renaming_changes_meaning(first, changed):
        for output, name in changed:
            _rename(output, name)
        return query
    if not changed:
        return query
    # Renaming in place is not safe, so an outer SELECT does it. It needs a unique name for each column.
    inner_names: list[str] = []
    for number, output in enumerate(list(first.selects), 1):
        if not (name := _output_name(output)) or name in inner_names:
            _rename(output, name := f"column_{number}")
        inner_names.append(name)
    outputs = [_with_alias(_column(old), new) for old, new in zip(inner_names, names, strict=True)]
    return wrap_in_select(query, outputs)


def wrap_in_select(query: exp.Query, outputs: Sequence[exp.Expr]) -> exp.Select:
    """Return a SELECT from `query`. The WITH moves to the outer SELECT, since Hive allows it only there."""
    ctes = query.args.get("with_")
    query.set("with_", None)
    outer = exp.select(*outputs).from_(query.subquery("script_rows", copy=False), copy=False)
    outer.set("with_", ctes)
    return outer


def identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=True if name.upper() in Hive.Tokenizer.KEYWORDS else None)


def _expand_star(script: InsertScript, output: exp.Expr, resolver: NameResolver) -> list[exp.Expr]:
    if isinstance(output, exp.Aliases) or isinstance(output.unalias(), exp.QueryTransform):
        raise script.error(output, "this gives several columns. Move it into a LATERAL VIEW or a subquery.")
    if id(output) not in resolver.stars:
        return [output]
    columns = resolver.stars[id(output)]
    if columns is None or not all(name for _, name in columns) or len(set(columns)) < len(columns):
        raise script.error(output, "the columns of this * and their order cannot be determined. List them.")
    return [_column(name, source) for source, name in columns]


def _renaming_changes_meaning(select: exp.Select, changed: Sequence[tuple[exp.Expr, str]]) -> bool:
    """Return whether another expression uses an alias that would disappear, or one that would be added."""
    old = {output.alias.lower() for output, _ in changed}
    new = {name.lower() for _, name in changed}
    clauses = [select.args[key] for key in _CLAUSES_THAT_SEE_ALIASES if select.args.get(key)]
    return bool(_unqualified_names(clauses) & (old | new)) or any(
        _unqualified_names([other]) & {output.alias.lower(), name.lower()}
        for output, name in changed
        for other in select.selects
        if other is not output
    )


def _unqualified_names(nodes: Sequence[exp.Expr]) -> set[str]:
    return {c.name.lower() for node in nodes for c in node.find_all(exp.Column) if not c.table}


def _output_name(output: exp.Expr) -> str:
    return (output.name if isinstance(output, exp.Column) else output.alias).lower()


def _rename(output: exp.Expr, name: str) -> None:
    if isinstance(output, exp.Alias | exp.Subquery):
        output.set("alias", identifier(name))
    else:
        output.replace(exp.Alias(this=output.copy(), alias=identifier(name)))


def _with_alias(column: exp.Column, name: str) -> exp.Expr:
    return column if column.name == name.lower() else exp.Alias(this=column, alias=identifier(name))


def _column(name: str, source: str = "") -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(source) if source else None)
