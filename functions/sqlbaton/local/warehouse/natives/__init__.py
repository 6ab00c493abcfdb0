"""Python functions that DuckDB calls, for the GoogleSQL functions that it cannot match exactly."""
