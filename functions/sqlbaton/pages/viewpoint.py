"""Where and when a page is read, which decides its links, its commands and its clock."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlbaton.engine.recovery.advice import for_a_deployment
from sqlbaton.engine.state.history import RunHeader
from sqlbaton.engine.state.records import Plan


@dataclass(frozen=True)
class Viewpoint:
    now: datetime
    is_served: bool = False  # A saved page has no links to other pages, and never updates.
    remote: str | None = None  # The address of the service, if one keeps the runs.
    folder: str | None = None  # The project, or the state of `serve`, as an absolute path.
    is_orphaned: Callable[[Plan], bool] = lambda plan: False  # Whether the run's process died.
    columns_of: Callable[[Plan], Mapping[str, Sequence[str]]] = lambda plan: {}  # By action.

    def command(self, verb: str, *words: str) -> str:
        """Write a command that acts on these runs from any folder."""
        if self.remote:
            return shlex.join(["sqlbaton", verb, *for_a_deployment(words), "--remote", self.remote])
        return shlex.join(["sqlbaton", verb, *words, *([self.folder] if self.folder else [])])

    def can_act_on(self, run: RunHeader) -> bool:
        """Whether the page's commands would work. Only a service can act on a commit's run."""
        return bool(self.remote) or not run.commit

    def is_live(self, run: RunHeader) -> bool:
        return run.seconds is None and not run.abandoned
