"""Kind `view`: a SELECT becomes a real view in the warehouse."""
