"""The diff of two sets of rows by key: two tables, two partitions, or a run's before and after."""
