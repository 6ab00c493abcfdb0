"""Where a run stands, and the pure decision of what happens next.

A step's cost depends on how many nodes it changes, and not on the size of the run.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from heapq import merge
from itertools import islice
from operator import neg

from sqlbaton.engine.messages import Completion, Status
from sqlbaton.engine.state.records import Plan, RunGraph, State, Stop

# A node that runs nothing is marked DISABLED once its parents pass, and then passes too.
PASSING = frozenset({Status.SUCCEEDED, Status.REUSED, Status.DISABLED})
MAX_RUNNING_TASKS = 10  # Of Python tasks in one run. A deployment has no more hosts.

_LETTERS = {
    Status.PENDING: ".",
    Status.RUNNING: "r",
    Status.SUCCEEDED: "+",
    Status.REUSED: "=",
    Status.FAILED: "f",
    Status.SKIPPED: "s",
    Status.CANCELLED: "c",
    Status.DISABLED: "d",
}
_STATUSES = {letter: status for status, letter in _LETTERS.items()}


class Progress:
    """A run's graph with its stored states applied. Nodes are known by their positions."""

    def __init__(self, graph: RunGraph, next_state: int = 0, snapshot: str | None = None) -> None:
        self.graph = graph
        self.next_state = next_state
        self.stop: Stop | None = None
        self.bytes_billed = 0
        self.bytes_saved = 0
        self.seconds: dict[int, float] = {}  # Only of the states since the snapshot.
        nodes = graph.nodes
        self.positions = {node.name: position for position, node in enumerate(nodes)}
        self.statuses = [_STATUSES[letter] for letter in snapshot or "." * len(nodes)]
        self.running = set(self.having(Status.RUNNING))
        self.waiters = {position for position, node in enumerate(nodes) if node.may_wait}
        self.children: list[list[int]] = [[] for _ in nodes]
        self.awaited_parents = [0] * len(nodes)
        for position, node in enumerate(nodes):
            for parent in node.parents:
                self.children[parent].append(position)
                if not self.passes(parent, self.statuses[parent]):
                    self.awaited_parents[position] += 1
        # Most urgent last, where removing is cheap.
        self.ready = [
            position
            for position in reversed(self.having(Status.PENDING))
            if not self.awaited_parents[position] and nodes[position].part == "runs"
        ]

    def having(self, status: Status) -> list[int]:
        return [position for position, its in enumerate(self.statuses) if its is status]

    def passes(self, position: int, status: Status) -> bool:
        """Whether a node with this status lets its children run."""
        spared = status is Status.FAILED and self.graph.nodes[position].spares_children
        return spared or status in PASSING

    def apply(self, state: State) -> None:
        self.next_state += 1
        self.stop = state.stop
        self.bytes_billed = state.bytes_billed
        self.bytes_saved = state.bytes_saved
        self.seconds |= state.seconds
        for position, status in state.changes.items():
            self._set(position, status)
        for position, status in state.changes.items():
            if self.passes(position, status):
                self._release_children(position)

    @property
    def finished(self) -> bool:
        return self.next_state > 0 and not self.running and not self.ready

    def listed(self) -> Iterator[tuple[int, Status]]:
        """Yield each selected node with the status that users see."""
        for position, node in enumerate(self.graph.nodes):
            if node.part != "between":
                yield position, self.statuses[position] if node.part == "runs" else Status.DISABLED

    def _set(self, position: int, status: Status) -> None:
        self.statuses[position] = status
        if status is Status.RUNNING:
            self.running.add(position)
        else:
            self.running.discard(position)
        place = bisect_left(self.ready, -position, key=neg)
        if self.ready[place : place + 1] == [position]:
            del self.ready[place]

    def _release_children(self, position: int) -> None:
        for child in self.children[position]:
            self.awaited_parents[child] -= 1
            if not self.awaited_parents[child] and self.statuses[child] is Status.PENDING:
                insort(self.ready, child, key=neg)


def decide(
    progress: Progress, completions: Iterable[Completion], stop: Stop | None, plan: Plan
) -> State | None:
    """Return the state that follows from these completions, or None if nothing would change."""
    reported = ((progress.positions.get(each.action), each) for each in completions)
    fresh = {at: each for at, each in reported if at is not None and at in progress.running}
    ended = {position: each.status for position, each in fresh.items()}
    billed = progress.bytes_billed + sum(each.bytes_billed for each in fresh.values())
    stop = progress.stop or stop or _over_budget(billed, plan.max_bytes_billed)
    changes = dict(ended)
    if not stop:
        failed = [at for at, status in ended.items() if not progress.passes(at, status)]
        changes |= dict.fromkeys(_pending_below(progress, failed), Status.SKIPPED)
        passed, unblocked = _unblock(progress, ended)
        changes |= dict.fromkeys(passed, Status.DISABLED)
        waiting = len(progress.running & progress.waiters) - len(progress.waiters & ended.keys())
        room = plan.request.concurrency - len(progress.running) + len(ended) + waiting
        ready = merge(reversed(progress.ready), sorted(unblocked))
        if progress.next_state == 0:  # A source has no parents, so all of them are ready now.
            changes |= dict.fromkeys(sorted(progress.waiters), Status.RUNNING)
            ready = (position for position in ready if position not in progress.waiters)
        admitted = islice(_within_task_limit(progress, ready, ended), room)
        changes |= dict.fromkeys(admitted, Status.RUNNING)
    elif not progress.stop:
        changes |= dict.fromkeys(progress.having(Status.PENDING), Status.SKIPPED)
    if not changes and stop == progress.stop and progress.next_state > 0:
        return None
    snapshot = None
    if progress.next_state % progress.graph.snapshot_every == 0:
        snapshot = "".join(_LETTERS[status] for status in progress.statuses)
    seconds = {at: each.seconds for at, each in fresh.items() if each.status is Status.SUCCEEDED}
    return State(
        changes=changes,
        seconds=seconds,
        bytes_billed=billed,
        bytes_saved=progress.bytes_saved + sum(each.bytes_saved for each in fresh.values()),
        stop=stop,
        snapshot=snapshot,
    )


def admissions(state: State) -> list[int]:
    return [position for position, status in state.changes.items() if status is Status.RUNNING]


def verdict(progress: Progress) -> tuple[Status, str | None]:
    """Return a finished run's status and reason. A stop that came too late to matter is ignored."""
    stop = progress.stop
    never_began = stop is not None and stop.status is Status.FAILED and not progress.graph.nodes
    if not never_began and all(status in PASSING for _, status in progress.listed()):
        return Status.SUCCEEDED, None
    return (stop.status, stop.reason) if stop else (Status.FAILED, None)


def _within_task_limit(
    progress: Progress, ready: Iterable[int], ended: Mapping[int, Status]
) -> Iterator[int]:
    def is_task(position: int) -> bool:
        return progress.graph.nodes[position].type == "python task"

    tasks = None  # Counted only once a task is ready, so that other runs pay nothing.
    for position in ready:
        if is_task(position):
            tasks = 1 + (tasks or sum(is_task(at) for at in progress.running if at not in ended))
            if tasks > MAX_RUNNING_TASKS:
                continue
        yield position


def _over_budget(billed: int, budget: int | None) -> Stop | None:
    if budget is None or billed < budget:
        return None
    reason = f"It spent its budget: {billed:,} bytes were billed, and run_bytes is {budget:,}."
    return Stop(status=Status.FAILED, reason=reason)


def _pending_below(progress: Progress, failed: Iterable[int]) -> set[int]:
    found: set[int] = set()
    frontier = list(failed)
    while frontier:
        for child in progress.children[frontier.pop()]:
            if child not in found and progress.statuses[child] is Status.PENDING:
                found.add(child)
                frontier.append(child)
    return found


def _unblock(progress: Progress, ended: Mapping[int, Status]) -> tuple[list[int], list[int]]:
    """Return the nodes that now pass without running, and those that may now run."""
    nodes = progress.graph.nodes
    passed = []
    if progress.next_state == 0:
        passed = [at for at, node in enumerate(nodes) if not node.parents and node.part != "runs"]
    unblocked = []
    arrivals: Counter[int] = Counter()
    frontier = passed + [at for at, status in ended.items() if progress.passes(at, status)]
    while frontier:
        for child in progress.children[frontier.pop()]:
            arrivals[child] += 1
            if arrivals[child] < progress.awaited_parents[child]:
                continue
            if nodes[child].part == "runs":
                unblocked.append(child)
            else:
                passed.append(child)
                frontier.append(child)
    return passed, unblocked
