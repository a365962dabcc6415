"""The parts of the Sales metrics page, which shows any rollup task."""
