"""The parts of the page for rollup tasks."""
