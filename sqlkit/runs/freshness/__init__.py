"""Find which partitions are done, missing or stale, by comparing fingerprints with what each run recorded.

builds.py records each build during a run. task_states.py compares one task's builds with the tables, and
status.py adds what the task waits for upstream. A kind adds its own rules through `Task.freshness_rules`.
"""
