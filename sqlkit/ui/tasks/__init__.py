"""The Tasks page: all tasks, one task with its edits and versions, and the forms for new ones."""
