"""The engine's parts, joined to one set of adapters."""

from sqlbaton.engine.dispatch.dispatcher import Dispatcher, OnEnd
from sqlbaton.engine.dispatch.inbox import Inbox
from sqlbaton.engine.execution.worker import Worker
from sqlbaton.engine.ports import Bus, Clock, Store, Warehouse
from sqlbaton.engine.requests.control import Control
from sqlbaton.engine.state.events import Observer
from sqlbaton.engine.state.history import History
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.owners import Home


class Engine:
    """`warehouse_name` goes into each run's record, and keeps two warehouses' locks apart."""

    def __init__(
        self,
        store: Store,
        bus: Bus,
        clock: Clock,
        observe: Observer,
        warehouse_name: str,
        on_end: OnEnd | None = None,
        home: Home | None = None,
    ) -> None:
        self.ledger = Ledger(store)
        self.bus = bus
        self.clock = clock
        self.observe = observe
        self.control = Control(self.ledger, bus, clock, observe, warehouse_name, home or Home())
        self.history = History(self.ledger)
        self.dispatcher = Dispatcher(self.ledger, bus, clock, observe, on_end)
        self.inbox = Inbox(self.dispatcher.advance)

    def worker(self, warehouse: Warehouse) -> Worker:
        """Only a worker uses the warehouse, so no other part has to load the warehouse's client."""
        return Worker(self.ledger, self.bus, warehouse, self.clock, self.observe)
