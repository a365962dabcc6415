"""The parts of the Night exits page."""
