"""Whether SQL gives the same result from the same tables. The GoogleSQL front end answers."""

import re
from collections.abc import Iterator, Sequence

from sqlbaton.engine.reuse.doubt import Doubt
from sqlbaton.engine.reuse.inputs import VIEWS, Inputs
from sqlbaton.engine.reuse.scripts import ROW
from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import Parameter, Routine, Table, open_table, unknown_routine
from sqlbaton.googlesql.origins import varying
from sqlbaton.googlesql.resolver.scripts import resolve_script
from sqlbaton.googlesql.types import UNKNOWN
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references

DEFAULT_ZONE = ""
_HARMLESS_SETTINGS = ("@@reservation", "@@query_label")
_YEAR_AND_MONTH = re.compile(r"(?=.*YYYY)(?=.*(MM|MON))", re.IGNORECASE | re.DOTALL)


def zones_of_today(script: str, inputs: Inputs) -> set[str]:
    """List the time zones in which the script, at any depth, reads today's date.

    Raise `Doubt` if the script depends on more than its inputs, or does more than build its table.
    """
    for each in references(script):
        target = Target(*each.name.within(inputs.project, inputs.default_dataset))
        is_own = each.kind == "table" and target == inputs.output
        if each.is_written and not (each.is_temporary or is_own):
            raise Doubt(f"its operations write {target}")
    views = {f"the view {name}": v.query for name, v in inputs.tables.items() if v.type in VIEWS}
    catalog, zones = _Catalog(inputs), set[str]()
    for subject, sql in ({"it": script} | views).items():
        try:
            zones.update(_zones(sql, catalog))
        except Doubt as doubt:
            raise Doubt(f"{subject} {doubt}") from None
    return zones


class _Catalog:
    """Knows only the tables that `references` found, so that the resolver must agree with it."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def table(self, path: Sequence[str]) -> Table:
        target, inputs = self._target(path), self._inputs
        if not (path[-1] == ROW or target == inputs.output or target in inputs.tables):
            raise Doubt(f"reads {'.'.join(path)}, which could mean more than one table")
        return open_table(str(target))

    def routine(self, path: Sequence[str]) -> Routine | None:
        if len(path) == 1:
            return None
        name, found = ".".join(path), self._inputs.routines.get(self._target(path))
        if found is None or found.kind not in ("FUNCTION", "TABLE FUNCTION"):
            return unknown_routine(name)
        parameters = tuple(Parameter(each, UNKNOWN) for each in found.parameters)
        return Routine(name=name, kind=found.kind, parameters=parameters, body=found.sql)

    def _target(self, path: Sequence[str]) -> Target:
        project, _, dataset = self._inputs.default_dataset.rpartition(".")
        return Target(*Name.parse(".".join(path)).within(project or self._inputs.project, dataset))


def _zones(sql: str, catalog: _Catalog) -> Iterator[str]:
    resolution = resolve_script(sql, catalog)
    for statement, trees in resolution.statements:
        if feature := _unfollowed(statement):
            raise Doubt(f"uses {feature}")
        for root in trees:
            found = *map(_zone_or_doubt, varying(root)), *map(_hidden_zone, tree.walk(root))
            yield from (zone for zone in found if zone is not None)
    # The resolver skips the SQL around an error, and that SQL could do anything.
    if resolution.errors:
        raise Doubt(f"has SQL that was not understood ({resolution.errors[0].message})")
    if resolution.definitions.is_open:
        raise Doubt("has SQL that was not understood")


def _unfollowed(statement: syntax.Node) -> str:
    """Name what a statement does that its resolved trees do not show."""
    match statement:
        case statements.Other() | syntax.Unread():
            return statement.feature
        case statements.CallProcedure():
            return "CALL"
        case statements.Execute():
            return "EXECUTE IMMEDIATE"
        case statements.Block() if statement.handler is not None:
            return "an exception handler, which may have hidden a failure"
        case statements.Create() if statement.original or statement.unread:
            return statement.unread or "LIKE, COPY or CLONE"
        case statements.Create() if statement.head.kind != "TABLE":
            return f"CREATE {statement.head.kind}"
        case statements.Alter() if not all(map(_is_constant, statement.actions)):
            return "ALTER with a computed value"
        case statements.Set(names=names):
            settings = (each.text.lower() for each in names if each.text.startswith("@"))
            return next((f"SET {each}" for each in settings if each not in _HARMLESS_SETTINGS), "")
    return ""


def _is_constant(change: statements.Alteration) -> bool:
    return not change.default and all(
        isinstance(each, syntax.Literal) for each in change.options.values()
    )


def _zone_or_doubt(node: tree.Node) -> str | None:
    """Judge a part that `varying` found."""
    match node:
        case tree.Variable(name=name) if not name.startswith("@"):
            return None  # The statement that set the variable is judged too.
        case tree.Call(name="CURRENT_DATE", operands=()):
            return DEFAULT_ZONE
        case tree.Call(name="CURRENT_DATE", operands=(tree.Literal(value=str(zone)),)) if zone:
            return zone
        case tree.Call(name=name):
            raise Doubt(f"calls {name}()")
        case tree.Variable(name=name):
            raise Doubt(f"reads {name}")
        case tree.RoutineCall(routine=routine):
            raise Doubt(f"calls {routine.name}, which is not SQL and not declared DETERMINISTIC")
        case tree.Opaque(feature=feature) | tree.Unknown(feature=feature):
            raise Doubt(f"uses {feature or 'SQL that was not understood'}")
    raise Doubt("uses TABLESAMPLE")


def _hidden_zone(node: tree.Node) -> str | None:
    """Judge a part that is the same throughout one statement, and may differ in the next."""
    match node:
        case tree.Scan(as_of=tree.Expression()):
            raise Doubt("uses FOR SYSTEM_TIME AS OF")
        case tree.RoutineCall(routine=routine) if routine.libraries:
            raise Doubt(f"calls {routine.name}, whose libraries may have changed")
        case tree.Cast(operands=(_, format, *zone)) if _takes_the_present_month(node, format):
            if zone:
                raise Doubt("casts with a format that takes the present year or month")
            return DEFAULT_ZONE
    return None


def _takes_the_present_month(cast: tree.Cast, format: tree.Expression) -> bool:
    """A cast from text takes the present year and month, unless its format has both."""
    is_whole = isinstance(format, tree.Literal) and _YEAR_AND_MONTH.match(str(format.value))
    return cast.type.kind in ("DATE", "DATETIME", "TIMESTAMP") and not is_whole
