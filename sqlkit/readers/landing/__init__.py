"""Landing folders: external JSON tables whose files are read strictly, and indexed by their dates."""
