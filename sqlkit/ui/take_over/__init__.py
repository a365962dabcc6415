"""The parts of the Take over page."""
