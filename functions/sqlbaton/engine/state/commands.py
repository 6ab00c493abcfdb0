"""Writes commands that repeat a run's flags. The caller adds the folder or the address."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from sqlbaton.engine.state.records import DEFAULT_CONCURRENCY, Plan, Result, RunRequest
from sqlbaton_compiler.model.options import TIME_LIMIT_SECONDS, CompileOptions

_WITHOUT_A_FLAG = ("now", "environment_parameters", "time_limit_seconds", "memory_limit_mb")
_FLAGS = {"parameters": "--param", "full_load": "--full-refresh"}
_IN_THE_HEADER = ("profile", "warehouse", "start_dt", "end_dt", "full_load")
_REQUEST_FLAGS = ("defer", "clone", "skip_unchanged", "take_over", "dry_run", "job_labels")
_SOURCE_ERRORS = ("source-stale", "source-age-unknown")
_TAKING_OVER = {
    "owned-by-deployment": "To take its tables from the deployment",
    "owned-by-environment": "To write that table regardless",
}


class Remedy(Struct, frozen=True):
    """The command that does what an error advises."""

    purpose: str
    words: tuple[str, ...]  # After `sqlbaton`.


def run_words(request: RunRequest, options: CompileOptions) -> tuple[str, ...]:
    """Write the command that starts such a run."""
    words = ["run", *(["--actions", *request.actions] if request.actions else [])]
    words += (f"--exclude={selector}" for selector in request.exclude)
    words += _request_flags(request, _REQUEST_FLAGS)
    if request.now:
        words.append(f"--now={request.now.isoformat()}")
    return (*words, *_concurrency_flag(request.concurrency), *_compile_flags(options))


def resume_words(run: str, concurrency: int | None) -> tuple[str, ...]:
    """A resumed run inherits every flag except `--concurrency`."""
    return ("run", "--resume", run, *_concurrency_flag(concurrency))


def placing_flags(plan: Plan) -> tuple[str, ...]:
    """The flags that can change which tables a run reads and writes, other than the profile."""
    if plan.commit:  # The API takes no other flags except parameters, which the header shows.
        return tuple(_request_flags(plan.request, ("defer", "clone")))
    given = _compile_flags(plan.options, without=_IN_THE_HEADER)
    return (*given, *_request_flags(plan.request, ("defer", "clone")))


def remedies_for(plan: Plan, results: Mapping[str, Result]) -> dict[str, Remedy]:
    """Give a command for each failed action whose error advises a flag."""
    stale = [name for name, result in results.items() if result.code in _SOURCE_ERRORS]
    failed = ((name, result) for name, result in results.items() if result.error)
    found = ((name, _remedy_for(plan, name, result, stale)) for name, result in failed)
    return {name: remedy for name, remedy in found if remedy}


def _remedy_for(plan: Plan, action: str, result: Result, stale: Sequence[str]) -> Remedy | None:
    """Add the advised flag to the run's flags, since alone it could act on other tables."""
    request, options, error = plan.request, plan.options, result.error or ""
    if result.code in _SOURCE_ERRORS:
        purpose = "To go on regardless"
        request = structs.replace(request, exclude=(*request.exclude, *stale))
    elif result.code == "cannot-clone":
        purpose = "To leave it out"
        request = structs.replace(request, exclude=(*request.exclude, action))
    elif result.code in _TAKING_OVER:
        purpose = _TAKING_OVER[result.code]
        request = structs.replace(request, take_over=True)
    elif "with --full-refresh" in error:
        purpose = "To rebuild it from nothing"
        request = structs.replace(request, actions=(action,))
        options = structs.replace(options, full_load=True)
    elif "with --warehouse bigquery" in error and not plan.commit:
        purpose = "To make this whole run on BigQuery"
        options = structs.replace(options, warehouse="bigquery")
    elif "`sqlbaton pull`" in error and not plan.commit:
        flags = _compile_flags(options, without=("warehouse",))
        return Remedy("To fetch the samples' schemas", ("pull", *flags))
    else:
        return None
    return Remedy(purpose, run_words(request, options))


def _concurrency_flag(concurrency: int | None) -> list[str]:
    return [] if concurrency in (None, DEFAULT_CONCURRENCY) else [f"--concurrency={concurrency}"]


def _request_flags(request: RunRequest, names: Collection[str]) -> Iterator[str]:
    for name in names:
        yield from _as_flags(name, getattr(request, name))


def _compile_flags(options: CompileOptions, without: Collection[str] = ()) -> Iterator[str]:
    for name, value in structs.asdict(options).items():
        is_default = name == "warehouse" and value == "duckdb" and not options.profile
        if not (name in _WITHOUT_A_FLAG or name in without or is_default):
            yield from _as_flags(name, value)
    if options.time_limit_seconds > TIME_LIMIT_SECONDS:
        yield f"--timeout={options.time_limit_seconds:.0f}s"


def _as_flags(name: str, value: object) -> Iterator[str]:
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if isinstance(value, dict):
        yield from (f"{flag}={key}={each}" for key, each in value.items())
    elif value:
        yield flag if value is True else f"{flag}={value}"
