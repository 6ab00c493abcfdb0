"""Moves a leading `SET @@reservation` out of the SQL and onto the job.

In the SQL, the SET would make a later DECLARE invalid, and turn a single statement into a script.
"""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import structs

from sqlbaton_compiler.model.graph import Action, Operation, Relation
from sqlbaton_compiler.sql.tokens import has_code, tokens

_OPENING = ["SET", "@", "@", "RESERVATION", "="]
_LITERAL = re.compile(r"""(['"])(none|projects/[^/\\]+/locations/[^/\\]+/reservations/[^/\\]+)\1""")
_RULE = "SET @@reservation in its SQL"


def lift_reservation(action: Action, incrementally: bool = False) -> Action:
    """Move the SET of the form that will run. A SET further down a script stays where it is."""
    reservation = None
    match action:
        case Operation():
            reservation, queries = _split(action.queries)
            action = structs.replace(action, queries=queries)
        case Relation(increment=increment) if increment and incrementally:
            reservation, before = _split(increment.build.pre_operations)
            build = structs.replace(increment.build, pre_operations=before)
            action = structs.replace(action, increment=structs.replace(increment, build=build))
        case Relation():
            reservation, before = _split(action.build.pre_operations)
            build = structs.replace(action.build, pre_operations=before)
            action = structs.replace(action, build=build)
    if reservation is None:
        return action
    return structs.replace(action, reservation=reservation, reservation_rule=_RULE)


def _split(pieces: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
    reservation, rest = None, list(pieces)
    while rest:
        head = list(islice(tokens(f"{rest[0]}\n;"), len(_OPENING) + 2))
        words = [token[0] for token in head]
        is_set = [word.upper() for word in words[:-2]] == _OPENING and words[-1] == ";"
        if not (is_set and (literal := _LITERAL.fullmatch(words[-2]))):
            break
        reservation = literal[2]
        remaining = (rest[0][: head[0].start()] + rest[0][head[-1].end() :]).strip()
        rest[:1] = [remaining] if has_code(remaining) else []
    return reservation, tuple(rest)
