"""The engines for Hive, Spark, Trino and Presto, over tables in a Hive metastore."""
