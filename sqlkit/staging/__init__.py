"""The first half of every write: stage the new rows in work tables, copy the old rows, and compare them.

Nothing here changes a user's table. `stage.py` is the entry point, and `sqlkit.runs` publishes its result.
"""
