"""Locks that keep apart the writers of a table, and the runs of a schedule.

A lock never expires, because no age proves that a BigQuery job is dead. It is free to take once
the store proves that its holder has finished.
"""

from msgspec import structs

from sqlbaton.engine.messages import Work
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Key, Ledger, encode
from sqlbaton.engine.state.records import Holder, Lock
from sqlbaton_compiler.model.action_sql import tables_changed
from sqlbaton_compiler.model.graph import Action


def tables_to_lock(action: Action, project: str) -> tuple[str, ...]:
    """List an action's own name and the tables that it writes.

    Every action takes its locks in this one order, so no two can wait for each other.
    """
    names = [action.target.path]
    names += (table.path for table in tables_changed(action, project))
    if not project:  # Any project that a name spells out may be the warehouse's default.
        names += [name._replace(project="") for name in names]
    return tuple(sorted({str(name).casefold() for name in names}))


def acquire(ledger: Ledger, key: Key[Lock], me: Holder, wake: Work | None = None) -> Holder:
    """Try to take the lock, and return its holder. If that is another, its release sends `wake`."""
    store, mine = ledger.store, Lock(run=me.run, action=me.action)
    while not store.write(key.path, encode(mine)):
        while stored := store.read(key.path):
            lock = key.decode(stored.data)
            if _holder(lock) == me:
                return me
            if _has_finished(ledger, lock):
                others = tuple(each for each in lock.waiting if each != wake)
                taken = structs.replace(mine, waiting=others)
                if store.write(key.path, encode(taken), stored.generation):
                    return me
            elif wake is None or wake in lock.waiting:
                return _holder(lock)
            else:  # Join the queue and read again, since the holder may have just finished.
                joined = structs.replace(lock, waiting=(*lock.waiting, wake))
                store.write(key.path, encode(joined), stored.generation)
    return me


def release(ledger: Ledger, key: Key[Lock], me: Holder) -> tuple[Work, ...]:
    """Free the lock if `me` holds it, and return the messages of the waiting actions."""
    stored = ledger.store.read(key.path)
    if stored and _holder(lock := key.decode(stored.data)) == me:
        ledger.store.delete(key.path, stored.generation)
        return lock.waiting
    return ()


def is_held(ledger: Ledger, key: Key[Lock]) -> bool:
    return (lock := ledger.get(key)) is not None and not _has_finished(ledger, lock)


def _holder(lock: Lock) -> Holder:
    return Holder(run=lock.run, action=lock.action)


def _has_finished(ledger: Ledger, holder: Holder) -> bool:
    run, action = holder.run, holder.action
    proof = ledger.get(keys.result(run, action)) if action else ledger.get(keys.summary(run))
    # A run's records expire long after the run ends, so a missing plan is proof too.
    return proof is not None or ledger.get(keys.plan(run)) is None
