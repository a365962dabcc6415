"""One module per comparison. Each has `measure(bench)`, which gives its results."""
