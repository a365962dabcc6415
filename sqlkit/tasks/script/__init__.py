"""The kind `script`: an existing Hive job, kept as its author wrote it, and made safe to rerun.

source.py reads the SQL and dates.py gives its dates their values. analysis.py finds what it reads and writes.
executor.py runs one date on staged tables, and replay.py puts the dates of a run in order.
Each table of a run is a `Target` (target.py). order.py and ownership.py refuse what would corrupt one.
"""
