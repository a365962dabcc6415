"""Help users write their own tasks: start from a template, import a Hive script, validate a workspace."""

from sqlkit.authoring.import_script import import_script
from sqlkit.authoring.scaffold import NewTask, new_task
from sqlkit.authoring.validation import ValidationIssue, validate

__all__ = ["NewTask", "ValidationIssue", "import_script", "new_task", "validate"]
