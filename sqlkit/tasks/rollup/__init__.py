"""Kind `rollup`: a SELECT returns detail lines, which are summed once per group into one wide table."""
