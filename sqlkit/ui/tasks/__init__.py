"""The Tasks page: all tasks, and one task's definition, lineage and runs."""
