"""The parts of the Employee history page, which shows any zipper (SCD2) task."""
