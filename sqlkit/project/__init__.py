"""The files of a workspace: settings, tables and saved queries."""

from sqlkit.project.project import Project
from sqlkit.project.settings import Connection, Settings

__all__ = ["Connection", "Project", "Settings"]
