"""Name a SELECT's columns after the target's, by position, as an INSERT matches them."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.dialects.hive import Hive

from sqlkit.authoring.insert_script import Script
from sqlkit.authoring.names import Resolver

_LAYOUT = ("order", "sort", "distribute", "cluster")
_SEE_ALIASES = ("where", "group", "having", "qualify", *_LAYOUT)


def drop_layout(query: exp.Query) -> None:
    """Without a LIMIT, these only arrange the target's files."""
    selects = [query, query.right] if isinstance(query, exp.SetOperation) else [query]
    if not any(each.args.get("limit") for each in selects):
        for each in selects:
            for clause in _LAYOUT:
                each.set(clause, None)


def named_by_position(
    script: Script, query: exp.Query, resolver: Resolver, names: Sequence[str]
) -> exp.Query:
    """`resolver` has read `query`."""
    first = query
    while not isinstance(first, exp.Select):
        first = first.this
    first.set("expressions", [c for each in first.selects for c in _spelt_out(script, each, resolver)])
    if len(first.selects) != len(names):
        raise script.error(
            first.selects[0],
            f"the SELECT has {len(first.selects)} columns, but the target takes {len(names)}: "
            f"{', '.join(names)}.",
        )
    pairs = list(zip(first.selects, names, strict=True))
    changed = [(output, name) for output, name in pairs if _name(output) != name.lower()]
    for output, name in changed:
        if _name(output) in map(str.lower, names):
            script.notes.append(f"The SELECT's {_name(output)} goes into {name}, by its position. Check it.")
    if first is query and not _would_capture(first, changed):
        for output, name in changed:
            _rename(output, name)
        return query
    if not changed:
        return query
    taken: list[str] = []
    for number, output in enumerate(list(first.selects), 1):
        if not (name := _name(output)) or name in taken:
            _rename(output, name := f"column_{number}")
        taken.append(name)
    outputs = [_aliased(_column(old), new) for old, new in zip(taken, names, strict=True)]
    return around(query, outputs)


def around(query: exp.Query, outputs: Sequence[exp.Expr]) -> exp.Select:
    """A SELECT from `query`. Hive takes WITH only at the top."""
    steps = query.args.get("with_")
    query.set("with_", None)
    outer = exp.select(*outputs).from_(query.subquery("script_rows", copy=False), copy=False)
    outer.set("with_", steps)
    return outer


def identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=True if name.upper() in Hive.Tokenizer.KEYWORDS else None)


def _spelt_out(script: Script, output: exp.Expr, resolver: Resolver) -> list[exp.Expr]:
    if isinstance(output, exp.Aliases) or isinstance(output.unalias(), exp.QueryTransform):
        raise script.error(output, "this gives several columns. Move it into a LATERAL VIEW or a subquery.")
    if id(output) not in resolver.stars:
        return [output]
    columns = resolver.stars[id(output)]
    if columns is None or not all(name for _, name in columns) or len(set(columns)) < len(columns):
        raise script.error(output, "the columns of this * and their order cannot be told. List them.")
    return [_column(name, source) for source, name in columns]


def _would_capture(select: exp.Select, changed: Sequence[tuple[exp.Expr, str]]) -> bool:
    """Whether another clause uses an alias that would go, or a name that would become one."""
    old = {output.alias.lower() for output, _ in changed}
    new = {name.lower() for _, name in changed}
    clauses = [select.args[key] for key in _SEE_ALIASES if select.args.get(key)]
    return bool(_bare_names(clauses) & (old | new)) or any(
        _bare_names([later]) & {output.alias.lower(), name.lower()}
        for output, name in changed
        for later in select.selects
        if later is not output
    )


def _bare_names(nodes: Sequence[exp.Expr]) -> set[str]:
    return {c.name.lower() for node in nodes for c in node.find_all(exp.Column) if not c.table}


def _name(output: exp.Expr) -> str:
    return (output.name if isinstance(output, exp.Column) else output.alias).lower()


def _rename(output: exp.Expr, name: str) -> None:
    if isinstance(output, exp.Alias | exp.Subquery):
        output.set("alias", identifier(name))
    else:
        output.replace(exp.Alias(this=output.copy(), alias=identifier(name)))


def _aliased(column: exp.Column, name: str) -> exp.Expr:
    return column if column.name == name.lower() else exp.Alias(this=column, alias=identifier(name))


def _column(name: str, source: str = "") -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(source) if source else None)
