"""The command line, with a clock for `serve`'s timers that a test need not wait for.

The clock stands a minute in the past until a timer is set, and then at the present. So a schedule
of every minute is due at once, and only once.
"""

from datetime import timedelta

from sqlbaton.cli.main import main
from sqlbaton.local.serve import server
from sqlbaton.local.serve.scheduler import LocalScheduler


class HurriedScheduler(LocalScheduler):
    def __init__(self, clock):
        super().__init__(clock=self)
        self._present = clock.now()
        self._now = self._present - timedelta(minutes=1)

    def now(self):
        return self._now

    def put(self, name, timer):
        super().put(name, timer)
        self._now = self._present


if __name__ == "__main__":
    server.LocalScheduler = HurriedScheduler
    server.TICK_SECONDS = 0.1
    main(prog_name="sqlbaton")
