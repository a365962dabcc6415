"""A backfill is a parent run with one part per task. It is previewed, confirmed and undone as a whole."""
