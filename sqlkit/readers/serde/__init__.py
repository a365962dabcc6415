"""A Hive table's own files, read as Hive reads them: a bad value is NULL, and is counted."""
