"""A rebuild is guarded unless its post-operations restore the table's row access policies."""

import pytest

from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.engine.ports import Column, TableInfo
from tests.engine.simulation.world import EPOCH
from tests.support.graphs import table

POLICY = "CREATE OR REPLACE ROW ACCESS POLICY p ON {} GRANT TO ('allUsers') FILTER USING (TRUE)"


class WithPolicies:
    project = "proj"

    def table(self, target):
        return TableInfo(type="table", columns=(Column("n", "INT64"),), created_at=EPOCH)

    def may_have_row_policies(self, target, every_row):
        return True


@pytest.mark.parametrize(
    ("after", "is_guarded"),
    [
        (POLICY.format("ds.t"), False),
        (POLICY.format("`proj.ds.t`").lower(), False),
        (f'EXECUTE IMMEDIATE "{POLICY.format("ds.t")}"', False),
        (POLICY.format("ds.other"), True),
        ("DROP ROW ACCESS POLICY p ON ds.t", True),
        ("UPDATE ds.t SET policy = 1 WHERE TRUE", True),
    ],
)
def test_only_a_new_policy_on_the_table_itself_lifts_the_guard(after, is_guarded):
    planned = plan_action(table("t", "SELECT 1 AS n", post=(after,)), WithPolicies(), False)

    assert any("TABLESAMPLE" in step.sql for step in planned.steps) == is_guarded
