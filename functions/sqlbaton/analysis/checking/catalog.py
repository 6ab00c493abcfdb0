"""The resolver's catalog for one action. It records every name that the action looks up."""

from collections.abc import Callable, Sequence

from msgspec import structs

from sqlbaton.analysis.checking.makers import ObjectName
from sqlbaton.googlesql.catalog import Routine, Table, unknown_routine
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.functions import function_names
from sqlbaton.googlesql.resolver.definitions import Definitions
from sqlbaton_compiler.sql.names import SESSION, Name

Definition = Table | Routine
Lookup = Callable[[ObjectName], Definition]


class ActionCatalog:
    def __init__(self, lookup: Lookup, project: str, dataset: str = "") -> None:
        self.defaults = project, dataset
        self.reads: dict[ObjectName, Definition] = {}  # The definitions from outside the action.
        self.made: dict[ObjectName, Definition] = {}  # What the action's jobs have created so far.
        self._lookup = lookup

    def table(self, path: Sequence[str]) -> Table:
        name = Name.parse(".".join(path)).within(*self.defaults)
        if name.dataset in ("", SESSION) and "." not in name.table:
            message = f"{name.table} is no table, as it has no dataset and no WITH defines it"
            raise QueryError(message, Code.UNKNOWN_TABLE)
        found = self._find(ObjectName("table", name))
        assert isinstance(found, Table)
        return found

    def routine(self, path: Sequence[str]) -> Routine | None:
        if len(path) == 1 or _is_built_in_namespace(path[0]):
            return None
        found = self._find(ObjectName("routine", Name.parse(".".join(path)).within(*self.defaults)))
        return found if isinstance(found, Routine) else unknown_routine(".".join(path))

    def keep(self, definitions: Definitions) -> None:
        """Record the permanent tables and routines that a job created or dropped."""
        for kind, defined in (("table", definitions.tables), ("routine", definitions.routines)):
            for key, definition in defined.items():
                subject = ObjectName(kind, Name.parse(".".join(key)))
                if definition is None:
                    self.made.pop(subject, None)
                elif len(key) > 1:
                    self.made[subject] = structs.replace(definition, name=str(subject.name))

    def _find(self, subject: ObjectName) -> Definition:
        if subject not in self.made and subject not in self.reads:
            self.reads[subject] = self._lookup(subject)
        return self.made.get(subject) or self.reads[subject]


def is_same(one: Definition, other: Definition) -> bool:
    """Compare two definitions by content. For tables, `==` compares only identity."""
    if isinstance(one, Table) and isinstance(other, Table):
        return one is other or (type(one), one.columns) == (type(other), other.columns)
    return one == other


def _is_built_in_namespace(word: str) -> bool:
    """Whether a word is a prefix such as `NET`. In lower case it may be a user's dataset."""
    return word.isupper() and any(name.startswith(f"{word}.") for name in function_names())
