"""The same work, done as it is without sqlkit."""
