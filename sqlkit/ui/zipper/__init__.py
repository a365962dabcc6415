"""The parts of the page for zipper tasks."""
