"""The files of a workspace: its settings, tables and saved queries, and sqlkit's own state in .sqlkit/."""

from sqlkit.project.project import Project
from sqlkit.project.settings import Connection, Settings

__all__ = ["Connection", "Project", "Settings"]
