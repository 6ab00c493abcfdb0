"""The name of a table, a routine or a dataset, in any of the ways that SQL can spell it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlbaton_compiler.sql.quoting import quote_name, unquote
from sqlbaton_compiler.sql.tokens import Token

SESSION = "_SESSION"  # The dataset of a script's temporary tables and functions.


class Name(NamedTuple):
    """A name in three parts. A part that the SQL leaves out is empty."""

    project: str
    dataset: str
    table: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))

    @property
    def sql(self) -> str:
        if self.dataset == SESSION:
            return f"{SESSION}.{quote_name(self.table)}"
        return quote_name(str(self))

    @classmethod
    def parse(cls, path: str) -> "Name":
        """Read `project.dataset.table` or the end of it. Only a project's name may hold a dot."""
        parts = [part.strip() for part in path.split(".") if part.strip()] or [""]
        is_view = len(parts) > 1 and parts[-2].upper() == "INFORMATION_SCHEMA"
        table_parts = 2 if is_view else 1
        *project, dataset = parts[:-table_parts] or [""]
        before_colon, _, dataset = dataset.rpartition(":")
        table = ".".join(parts[-table_parts:]).partition("$")[0]  # A $ picks out one partition.
        return cls(".".join(filter(None, [*project, before_colon])), dataset, table)

    def within(self, project: str, dataset: str = "") -> "Name":
        """Fill in the parts that are left out, as a job with those defaults would."""
        if self.dataset:
            return self._replace(project=self.project or project)
        dataset_project, _, dataset = dataset.rpartition(".")
        return Name(dataset_project or project, dataset, self.table)

    def may_mean(self, other: "Name") -> bool:
        """Whether this name could refer to the other, under any defaults and ignoring case."""
        *place, table = (part.casefold() for part in self)
        *other_place, other_table = (part.casefold() for part in other)
        if any(a and b and a != b for a, b in zip(place, other_place, strict=True)):
            return False
        return other_table.startswith(table[:-1]) if table.endswith("*") else table == other_table


def read_path(found: Sequence[Token], start: int) -> tuple[str, int]:
    """Return the dotted name that begins at a token, unquoted, and the index after it."""
    at = start + 1
    while at < len(found):
        previous, token = found[at - 1], found[at]
        is_part = token.lastgroup in ("word", "quoted")
        is_dotted = token[0] == "." or (previous[0] == "." and (is_part or token[0] == "*"))
        # Without backticks, as in my-project.logs.events_*, no space may come between.
        is_joined = token[0] in "-:*$" or (previous[0] in "-:$" and is_part)
        if not (is_dotted or (is_joined and previous.end() == token.start())):
            break
        at += 1
    return "".join(unquote(token[0]) for token in found[start:at]), at
