"""Generated rows. Every value is a hash of the seed and a number, so no order of threads changes it."""
