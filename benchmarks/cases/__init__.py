"""One module per comparison. Each has `measure(bench)`, which yields its results."""
