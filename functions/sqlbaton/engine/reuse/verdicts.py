"""Decides whether an action is run or reused, and says why. It submits no billed job."""

from collections.abc import Collection
from datetime import UTC, tzinfo

from sqlbaton.engine.planning.backfills import is_spared
from sqlbaton.engine.planning.relations import takes_increment
from sqlbaton.engine.ports import Clock, Rejected, TableInfo, Warehouse
from sqlbaton.engine.reuse import stamps
from sqlbaton.engine.reuse.doubt import Doubt
from sqlbaton.engine.reuse.forecast import require_no_change_ahead
from sqlbaton.engine.reuse.inputs import VIEWS, Inputs, changes_unseen
from sqlbaton.engine.reuse.scripts import Reusable, script_of
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Basis, Evidence, Plan, Receipt, Verdict
from sqlbaton_compiler.model.graph import Action, Operation, PythonTask, Relation


def judge(
    ledger: Ledger, warehouse: Warehouse, clock: Clock, plan: Plan, action: Action
) -> Verdict:
    """Every run gathers the evidence for a receipt. Only `skip_unchanged` reuses a build."""
    if is_spared(action, plan):
        return Verdict()  # The action will write nothing, whatever has changed.
    case = None
    try:
        if not isinstance(action, Reusable):
            raise Doubt(f"{_kind(action)} always runs")
        case = _Case(ledger, warehouse, clock, plan, action)
        if not plan.request.skip_unchanged:
            return Verdict(evidence=case.evidence)
        receipt = case.receipt_to_reuse()
    except Exception as error:  # If the check fails in any way, running the action is safe.
        reason = _reason(error) if plan.request.skip_unchanged else None
        return Verdict(reason=reason, evidence=case.evidence if case else None)
    return Verdict(
        is_reused=True,
        reason=f"nothing has changed since run {receipt.run}",
        bytes_saved=receipt.bytes_billed,
        reservation=receipt.reservation,
    )


class _Case:
    """One action, with its inputs and its output as they are before any of its jobs."""

    def __init__(
        self, ledger: Ledger, warehouse: Warehouse, clock: Clock, plan: Plan, action: Reusable
    ) -> None:
        self._ledger = ledger
        self._warehouse = warehouse
        self._clock = clock
        self._plan = plan
        self._action = action
        request, landed = plan.request, plan.landed.get(action.name)
        if landed and landed.all_steps:
            raise Doubt(f"run {landed.run} wrote its rows and not its notes")
        is_incremental = isinstance(action, Relation) and action.increment is not None
        is_needed = request.skip_unchanged or is_incremental
        self._output = output = warehouse.describe(action.target) if is_needed else None
        incrementally = isinstance(action, Relation) and takes_increment(
            action, output, request.full_refresh
        )
        self._script = script_of(action, incrementally)
        self._inputs = inputs = Inputs(warehouse, clock, action, plan.project)
        inputs.follow(self._script)
        if request.skip_unchanged:  # In other runs, the finished job reports any policy.
            inputs.refuse_hidden_rows()
        times = (each.modified_at for each in inputs.tables.values() if each.type not in VIEWS)
        self.evidence = Evidence(
            basis=stamps.basis_of(action, plan, inputs),
            output=action.target,
            newest_input=max(filter(None, times), default=None),
            adds_to=(output.created_at, output.row_count) if output and incrementally else None,
        )

    def receipt_to_reuse(self) -> Receipt:
        """Raise `Doubt` unless running the action could change nothing."""
        # The front end is slow to load, and a run that reuses nothing has no need of it.
        from sqlbaton.engine.reuse.determinism import zones_of_today
        from sqlbaton.engine.reuse.feedback import require_settled

        plan, action, inputs = self._plan, self._action, self._inputs
        if plan.request.full_refresh:
            raise Doubt("the run is a full refresh")
        if landed := plan.landed.get(action.name):
            raise Doubt(f"run {landed.run} left it unfinished or out of date")
        zones = zones_of_today(self._script, inputs)
        receipt = self._ledger.get(keys.receipt(plan.warehouse, action.name))
        output = _require_reusable(self._output)
        if receipt is None:
            raise Doubt("no earlier build of it is on record")
        _require_same(receipt.basis, self.evidence.basis)
        _require_untouched(output, receipt)
        if plan.request.dry_run:
            require_no_change_ahead(
                self._ledger, plan, [*inputs.tables, *inputs.routines, inputs.output]
            )
        if isinstance(action, Relation):
            require_settled(action, receipt, inputs)
        if not self._is_of_today(receipt, zones):
            raise Doubt("it reads the date, and was last built on another day")
        return receipt

    def _is_of_today(self, receipt: Receipt, zones: Collection[str]) -> bool:
        """SQL that names no time zone gets the project's default zone, or UTC if there is none."""
        built, now, plan = receipt.started_at, self._clock.now(), self._plan
        if any(built.astimezone(z).date() != now.astimezone(z).date() for z in map(_zone, zones)):
            return False
        return all(zones) or built >= self._warehouse.midnight(plan.project, plan.location)


def _require_reusable(output: TableInfo | None) -> TableInfo:
    if output is None:
        raise Doubt("it has not been built")
    if trait := "expires, which a build may put off" if output.expires else changes_unseen(output):
        raise Doubt(f"its {output.type} {trait}")
    return output


def _require_same(then: Basis, now: Basis) -> None:
    if then.definition != now.definition:
        raise Doubt("its SQL or config has changed")
    old, new = set(then.inputs), set(now.inputs)
    changed = [each.target for each in now.inputs if each not in old]
    if changed:
        others = f" and {len(changed) - 1} more of its inputs have" if changed[1:] else " has"
        raise Doubt(f"{changed[0]}{others} changed")
    if old != new:
        raise Doubt("its incremental SQL reads other tables than its full build")


def _require_untouched(output: TableInfo, receipt: Receipt) -> None:
    if stamps.of_table(output) != receipt.output:
        raise Doubt(f"its {output.type} has changed since run {receipt.run}")


def _zone(name: str) -> tzinfo:
    from sqlbaton.googlesql.errors import QueryError
    from sqlbaton.googlesql.literals import zone_named

    try:
        return zone_named(name) if name else UTC
    except QueryError:
        raise Doubt(f'it reads the date in "{name}", which is no time zone') from None


def _kind(action: Action) -> str:
    kinds = {Operation: "an operation", PythonTask: "a Python task"}
    return kinds.get(type(action), "such an action")


def _reason(error: Exception) -> str:
    if isinstance(error, Doubt):
        return str(error)
    cause = error.diagnostics[0].message if isinstance(error, Rejected) else repr(error)
    return f"it could not be checked ({cause.rstrip('.')})"
