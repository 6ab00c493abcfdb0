"""Time zones. If a civil time occurs twice, BigQuery takes the earlier and DuckDB the later."""

from datetime import datetime

from sqlbaton.googlesql.literals import Instant, instant_of, zone_named
from sqlbaton.local.warehouse.natives.registry import native

native(instant_of)


@native
def civil_time(instant: Instant, zone: str) -> datetime:
    return instant.astimezone(zone_named(zone)).replace(tzinfo=None, fold=0)
