"""One reader for each file format. Each returns `Cells`: a file's columns, before they get their types."""
