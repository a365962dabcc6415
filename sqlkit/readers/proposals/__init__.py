"""For the Import page: parse a file without a table, then propose a new table or match an existing one."""
