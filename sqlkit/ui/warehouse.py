"""The tables that a page can offer."""

from sqlkit.ui import page_context


def undefined_tables() -> list[str]:
    """What the connection has beside the workspace's own tables: views, and all that a cluster lists."""
    workspace = page_context.workspace()
    project = workspace.project()
    found = set(project.views)
    if not project.embedded:
        found.update(page_context.cached(("tables", workspace.ledger.writes), lambda engine: engine.tables()))
    return sorted(found - {project.stored_name(name) for name in project.tables})
