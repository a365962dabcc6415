"""The Runs page, and the run panel that other pages use to start, follow, publish and undo a run."""
