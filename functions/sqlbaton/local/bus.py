"""The bus inside one process: each message is handled on a thread of a pool."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from sqlbaton.engine.messages import Message, Topic

# Threads start only on demand. Workers mostly wait, and must not starve the dispatcher.
_MAX_THREADS = 1024


class ThreadBus:
    """A handler's failure goes to `on_error`. The message is dropped, and the tick resends it."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._handlers: dict[Topic, Callable[[Any], None]] = {}
        self._pool = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="sqlbaton")

    def subscribe(self, handlers: Mapping[Topic, Callable[[Any], None]]) -> None:
        self._handlers.update(handlers)

    def publish(self, messages: Sequence[Message]) -> None:
        for message in messages:
            with suppress(RuntimeError):  # The bus has closed.
                self._pool.submit(self._deliver, message)

    def close(self) -> None:
        """Take no more messages, and wait for the handlers that have begun."""
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, message: Message) -> None:
        try:
            self._handlers[message.topic](message)
        except Exception as error:
            self._on_error(error)
