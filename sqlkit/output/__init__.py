"""Format values for people and for other programs: text, CSV, JSON, workbooks and Parquet."""
