"""The views made by scripts that a task's SELECT reads. The engine sees only their SELECTs."""

from sqlkit.project import Project
from sqlkit.sql.files.sql_file import SqlFile, parse_sql_file
from sqlkit.sql.tables import short_name


def views_read(project: Project, file: SqlFile) -> dict[str, SqlFile]:
    """Those that `file` names, and those under them."""
    found: dict[str, SqlFile] = {}
    views, names = project.views, set(file.tables)
    while waiting := sorted(names & views.keys() - found.keys()):
        for name in waiting:
            found[name] = parse_sql_file(views[name].sql, f"the view {short_name(name)}")
            names |= found[name].tables
    return found


def tables_read(project: Project, file: SqlFile) -> set[str]:
    """The tables of `file`, with each such view's in its place. A view calls them by their stored names."""
    if not (views := views_read(project, file)):
        return set(file.tables)
    ours = {project.stored_name(name): name for name in project.mapped}
    under = {ours.get(name, name) for view in views.values() for name in view.tables}
    return (under | file.tables) - views.keys()
