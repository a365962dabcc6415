"""Compare two sets of rows by key: two tables, two partitions, or a table before and after a run.

`sides` selects the rows, `plan` chooses the columns and the key, `queries` builds the SQL, and `comparison`
runs it. The counts that a run records come from staging/diff.py; only this package lists rows.
"""
