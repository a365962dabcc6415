"""Kind `partition`: an idempotent task, whose SELECT returns the rows of each partition."""
