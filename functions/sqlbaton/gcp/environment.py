"""A function's settings and secrets, from its environment. infra/ sets each variable."""

import os
from collections.abc import Callable
from functools import lru_cache
from time import monotonic

from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

_SECRET_LIFETIME_SECONDS = 60


def setting(name: str, optional: bool = False) -> str:
    try:
        return os.environ.get(name, "") if optional else os.environ[name]
    except KeyError:
        fix = "Deploy with the Terraform module in infra/, which sets it."
        raise Misconfigured(
            Diagnostic(f"The variable {name} is not set.", fix, code="missing-variable")
        ) from None


def secret(name: str) -> Callable[[], str | None]:
    """Make a reader of the variable, or else of the secret in `<name>_NAME`, cached briefly."""

    @lru_cache(maxsize=1)
    def during(_period: int) -> str | None:
        if resource := os.environ.get(f"{name}_NAME"):
            from sqlbaton.gcp.secrets import read_secret

            return read_secret(resource)
        return None

    return lambda: os.environ.get(name) or during(int(monotonic() // _SECRET_LIFETIME_SECONDS))
