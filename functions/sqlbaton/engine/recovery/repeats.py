"""Decides whether statements are safe to run after others that may have landed."""

from collections.abc import Collection, Iterable, Sequence

from sqlbaton.engine.state.records import Effect, Kind
from sqlbaton_compiler.sql.names import Name

_ONLY_REMOVING = (Kind.CLEAR, Kind.REMOVE)
_STARTING_AFRESH = (Kind.CLEAR, Kind.REPLACE)


def could_repeat(
    earlier: Sequence[Effect], coming: Sequence[Effect], untried: Collection[str] = ()
) -> bool:
    """Whether the coming statements could give another result because the earlier ones ran.

    `untried` holds the fingerprints of statements that are known never to have run.
    """
    earlier = [each for each in earlier if each.changes_rows]
    afresh: set[Name] = set()  # Tables that the coming statements have emptied or replaced.
    remembered: list[Name] = []  # Tables whose old rows may be in a variable.
    for at, effect in enumerate(coming if earlier else ()):
        reads = [name for name in effect.reads if name not in afresh]
        if effect.kind is Kind.SESSION:
            remembered += reads
        if effect.changes_rows and effect.fingerprint not in untried:
            is_afresh = all(name in afresh for name in effect.writes)
            if _repeats(earlier, effect, [*reads, *remembered], is_afresh, coming[at + 1 :]):
                return True
        if effect.kind in _STARTING_AFRESH and effect.is_certain:
            afresh.update(effect.writes)
    return False


def order_matters(one: Effect, other: Effect) -> bool:
    """Whether swapping the order of two statements could change a table."""
    if other.kind is Kind.DEFINE and one.kind in (*_STARTING_AFRESH, Kind.CHANGE):
        return overlap(one.writes, other.writes)
    if not (one.changes_rows and other.changes_rows):
        return False
    if Kind.UNKNOWN in (one.kind, other.kind):
        return True
    both_append = one.kind is other.kind is Kind.APPEND
    return (
        overlap(one.writes, other.reads)
        or overlap(one.reads, other.writes)
        or (overlap(one.writes, other.writes) and not both_append)
    )


def overlap(some: Iterable[Name], others: Collection[Name]) -> bool:
    return any(a.may_mean(b) or b.may_mean(a) for a in some for b in others)


def _repeats(
    earlier: Sequence[Effect],
    effect: Effect,
    reads: Collection[Name],
    is_afresh: bool,
    following: Sequence[Effect],
) -> bool:
    if any(each.kind is Kind.UNKNOWN for each in (effect, *earlier)):
        return True
    places = [at for at, each in enumerate(earlier) if overlap(each.writes, effect.writes)]
    if not places:
        return False
    # The statement may have run already, and a table that it reads has changed since.
    if any(overlap(each.writes, reads) for each in earlier[places[0] :]):
        return True
    kinds = [earlier[at].kind for at in places]
    if effect.accumulates:
        return not is_afresh and any(kind not in _ONLY_REMOVING for kind in kinds)
    # The statement would undo a later write that landed, unless another statement redoes that
    # write.
    since = places[kinds.index(effect.kind) :] if effect.kind in kinds else []
    undoes = any(earlier[at].accumulates for at in since)
    is_made_again = any(e.changes_rows and overlap(e.writes, effect.writes) for e in following)
    is_ours = not effect.fingerprint  # The planner's own write is meant to replace any rows.
    return undoes and effect.kind is not Kind.UPSERT and not (is_made_again or is_ours)
