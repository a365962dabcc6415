"""A backfill is a parent run with one part per task. It is previewed, confirmed and undone as a whole.

scope.py finds its tasks, and selection.py the partitions that it starts from. plan.py adds those that read
them, and decides the order. coordinator.py runs the parts.
"""
