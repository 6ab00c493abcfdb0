"""Passes the paths of saved files from the watcher's thread to the main loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition


class Saves:
    def __init__(self) -> None:
        self._arrived = Condition()  # Guards the fields below.
        self._paths: set[str] = set()
        self._listener: Callable[[set[str]], None] | None = None

    @property
    def are_waiting(self) -> bool:
        return bool(self._paths)

    def add(self, paths: set[str]) -> None:
        with self._arrived:
            self._paths |= paths
            self._arrived.notify()
            if self._listener:
                self._listener(paths)

    def take(self) -> set[str]:
        """Wait for a save, and return all the paths since the last call."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._paths)
            paths, self._paths = self._paths, set()
        return paths

    @contextmanager
    def notifying(self, listener: Callable[[set[str]], None]) -> Iterator[None]:
        """Call a listener with the waiting paths, and then with each save until the block ends."""
        with self._arrived:
            listener(self._paths)
            self._listener = listener
        try:
            yield
        finally:
            with self._arrived:
                self._listener = None
