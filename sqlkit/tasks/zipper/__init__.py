"""Kind `zipper`: an SCD2 history table. A key's versions are computed from its change rows."""
