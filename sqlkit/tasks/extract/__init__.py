"""Kind `extract`: an incremental copy of a table in a source database, driven by a watermark."""
