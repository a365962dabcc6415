"""Links to a cluster: send a statement, wait for it, fetch its rows, and say in plain words what failed."""
