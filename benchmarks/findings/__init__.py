"""How many planted faults QA finds, and how many false warnings it gives. Start at `__main__`."""
