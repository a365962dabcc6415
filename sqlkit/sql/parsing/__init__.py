"""Parse HiveQL text into sqlglot trees."""
