"""What a compile takes besides the project's files."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct

TIME_LIMIT_SECONDS = 60
MEMORY_LIMIT_MB = 1024


class CompileOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Overrides of the project's settings, and limits. None leaves a setting as it is."""

    now: datetime  # What JavaScript's Date gives. Without a time zone it is taken as UTC.
    vars: dict[str, str] = {}
    profile: str | None = None
    warehouse: Literal["duckdb", "bigquery"] | None = None
    # The values of both are YAML. `parameters` override those from the environment.
    parameters: dict[str, str] = {}
    environment_parameters: dict[str, str] = {}
    start_dt: date | None = None
    end_dt: date | None = None
    full_load: bool = False
    schema_suffix: str | None = None
    database_suffix: str | None = None
    table_prefix: str | None = None
    default_database: str | None = None
    default_schema: str | None = None
    default_location: str | None = None
    assertion_schema: str | None = None
    default_reservation: str | None = None
    disable_assertions: bool = False
    time_limit_seconds: float = TIME_LIMIT_SECONDS  # For each of JavaScript, Jinja and Python.
    memory_limit_mb: int = MEMORY_LIMIT_MB  # For each of JavaScript and Jinja.
