"""The parts of the history page, which shows the SCD2 table of a zipper task or of a script."""
