"""One version of a project, and whether an action was edited between two versions."""

from typing import NamedTuple

from msgspec import structs

from sqlbaton.analysis.sources import Sources, no_sources
from sqlbaton_compiler.model.graph import Action, Graph, PythonTask


class Version(NamedTuple):
    graph: Graph
    sources: Sources = no_sources


def is_modified(old: Action, base: Graph, new: Action, head: Graph) -> bool:
    """Whether an action's compiled SQL, config or code differs. Moving its file is no change."""

    def comparable(action: Action) -> Action:
        return structs.replace(action, file="", reservation_rule="")

    has_new_code = isinstance(new, PythonTask) and base.python != head.python
    return has_new_code or (old != new and comparable(old) != comparable(new))
