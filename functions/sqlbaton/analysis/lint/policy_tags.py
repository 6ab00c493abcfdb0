"""Finds columns with a policy tag whose values are copied into a column without one."""

from collections.abc import Iterator

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.flows import ColumnName, Edge
from sqlbaton.analysis.lineage import Lineage
from sqlbaton.analysis.lint.project import Project
from sqlbaton_compiler.mapping.origins import origins_of
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Relation
from sqlbaton_compiler.sql.names import Name


def untagged_copy(project: Project) -> Iterator[Diagnostic]:
    analysis = project.analysis
    lineage = Lineage(analysis, follows_counts=False)
    for table in {**analysis.readers, **analysis.actions_by_table}:
        for doc in (each for each in analysis.docs(table) if each.policy_tags):
            tagged = ColumnName(str(table), doc.path)
            for edge in _into_stored_columns(tagged, lineage, analysis):
                if not _is_tagged(edge.target, analysis):
                    yield _finding(tagged, doc.policy_tags[0], edge, analysis)


def _into_stored_columns(start: ColumnName, lineage: Lineage, analysis: Analysis) -> Iterator[Edge]:
    """Yield the edges that carry a column's values into a table, directly or through views.

    A view needs no tag, since BigQuery checks the tables behind it. A COPY or a CLONE keeps the
    tags, so it is followed too. Only their edges have no `place`.
    """
    pending, seen = [start], {start}
    for column in pending:  # The loop appends to this list.
        for edge in lineage.uses_of(column):
            if edge.kind == "value" and edge.target not in seen:
                seen.add(edge.target)
                action = analysis.actions_by_table.get(Name.parse(edge.target.table))
                if not edge.place or (isinstance(action, Relation) and action.type != "table"):
                    pending.append(edge.target)
                else:
                    yield edge


def _is_tagged(column: ColumnName, analysis: Analysis) -> bool:
    docs = (doc for doc in analysis.docs(Name.parse(column.table)) if doc.policy_tags)
    paths = (column._replace(path=doc.path).key.path for doc in docs)
    return any(column.key.path[: len(path)] == path for path in paths)


def _finding(tagged: ColumnName, tag: str, edge: Edge, analysis: Analysis) -> Diagnostic:
    origins = origins_of(analysis.outcomes[edge.action].action, analysis.graph.source_map)
    assert edge.place
    at = origins.locate(edge.place.sql, edge.place.span.start, edge.place.span.end)
    flows = f"may flow through {edge.through}" if edge.through else "flows"
    message = f"{tagged} has a policy tag, and {flows} into {edge.target}, which has none."
    return Diagnostic(message, f'Leave it out, or give it bigqueryPolicyTags: ["{tag}"].', at)
