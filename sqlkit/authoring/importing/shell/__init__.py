"""Find the SQL that a shell script would send to Hive. Nothing is executed."""
