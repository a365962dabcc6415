"""Help users write their own tasks: start from a template, import a Hive project, validate a workspace."""

from sqlkit.authoring.importing import import_project, import_script
from sqlkit.authoring.scaffold import NewTask, new_task
from sqlkit.authoring.validation import ValidationIssue, validate

__all__ = ["NewTask", "ValidationIssue", "import_project", "import_script", "new_task", "validate"]
