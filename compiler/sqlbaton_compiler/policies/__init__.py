"""The policies of sqlbaton.yaml, such as reservations, budgets, schedules and audits."""
