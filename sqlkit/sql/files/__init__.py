"""Read `.sql` files: their header, their `${name}` parameters and their dialect."""
