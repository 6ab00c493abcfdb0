"""The labels that SQLBaton puts on the tables and views that it builds."""

PROJECT = "sqlbaton_project"
ENVIRONMENT = "sqlbaton_environment"
DEPLOYMENT = "sqlbaton_deployment"
TABLE = "sqlbaton_table"  # A digest of the table's name when the three above were set.
INCREMENTAL = "sqlbaton_incremental"  # The table's query alone may not restore its rows.
OPERATION = "sqlbaton_operation"  # An operation made the table, and anything may have filled it.
SNAPSHOT = "sqlbaton_snapshot"  # The table holds history, which nothing may replace.
DEFINITION = "sqlbaton_definition"  # A digest of what a materialized view was built from.

RESERVED = (PROJECT, ENVIRONMENT, DEPLOYMENT, TABLE, INCREMENTAL, SNAPSHOT, OPERATION, DEFINITION)
MAX_OWN_LABELS = 58  # BigQuery allows 64, and no table gets more than six of the above.
