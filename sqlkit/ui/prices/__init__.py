"""The parts of the page for tables of daily prices."""
