"""Convert a file's values to the types of a table's columns. A value that is bad or ambiguous is refused."""
