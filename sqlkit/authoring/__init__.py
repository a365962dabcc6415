"""Users' own tasks: scaffold one, make one from a script, and validate a workspace."""

from sqlkit.authoring.import_script import import_script
from sqlkit.authoring.scaffold import KINDS, NewTask, new_task
from sqlkit.authoring.validation import ValidationIssue, validate

__all__ = ["KINDS", "NewTask", "ValidationIssue", "import_script", "new_task", "validate"]
