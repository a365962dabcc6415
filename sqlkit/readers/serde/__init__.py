"""Read a Hive table's own files as Hive's SerDe (serializer and deserializer) does.

This is the opposite of the strict loader: a bad value becomes NULL, and is counted in a warning. LOAD DATA
and external tables use it.
"""
