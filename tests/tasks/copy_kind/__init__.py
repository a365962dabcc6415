"""An example of a new kind of task. Its partitions are copies of another table's."""
