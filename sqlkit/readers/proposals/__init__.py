"""A file that has no table yet: see it parsed, propose a table for it, or match it with one."""
