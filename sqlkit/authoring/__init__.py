"""Users' own tasks: scaffold one, make one from a script, and validate a workspace."""

from sqlkit.authoring.import_script import import_script
from sqlkit.authoring.scaffold import KINDS, NewTask, new_task
from sqlkit.authoring.validation import Fault, validate

__all__ = ["KINDS", "Fault", "NewTask", "import_script", "new_task", "validate"]
