"""Kind `view`: a SELECT becomes a real view in the warehouse."""

from sqlkit.tasks.view.task import ViewTask

__all__ = ["ViewTask"]
