"""The one write path: write-audit-publish, with a ledger that makes every write safe to crash and to undo.

A *run* is one request to write: a task, a load, a script's statement or an undo. It consists of *steps*, one
for each batch of partitions. `Execution.run_step`, in execution.py, takes a step through six stages:

1. Stage: build the new rows in work tables, and copy the old rows (the `sqlkit.staging` package).
2. Check: the task's checks run on the staged rows, then the table's (table_checks.py, signoff_guard.py).
3. Gate: decide which partitions may be published (gate.py). A preview stops here, until it is confirmed.
4. Record the intent to write in the ledger (journal.py, ledger.py).
5. Publish: replace the target's rows (publish.py). Only this stage changes a user's table.
6. Verify by fingerprint what the target holds now (publish.py). After a crash, recovery.py does this.

A run gets there through runner.py (validates the request), launcher.py (records the run), worker.py (its
thread), and one of task_runs.py, loads.py, previews.py and undo.py (its steps). backfills/ runs several
tasks as one, and freshness/ works out which partitions are stale.
"""
