"""Parameters that come from the environment of a command or of the compile function."""

import os
import re

from sqlbaton_compiler.model.errors import UsageError

_PREFIXES = ("SAYN_PARAMETER_", "SQLBATON_PARAMETER_")
_SAYN_NAMING = re.compile(r"SAYN_((?:DATABASE|SCHEMA|TABLE)_(?:PREFIX|SUFFIX|OVERRIDE))")


def environment_parameters() -> dict[str, str]:
    """Read the parameters. Refuse a variable that would make a run write the wrong tables."""
    for name, value in os.environ.items():
        if name.startswith(_PREFIXES) and not value.strip():
            fix = f"Give it a value, or unset it. For empty text, write {name}=\"''\"."
            raise UsageError(
                "parameters", f"The variable {name} is empty.", fix, code="empty-variable"
            )
        if naming := _SAYN_NAMING.fullmatch(name):
            message = f"SAYN renames tables by the variable {name}, and SQLBaton does not."
            fix = f'Unset it, and set "{naming[1].lower()}" in a profile.'
            raise UsageError("profile", message, fix, code="unsupported-variable")
    return {
        name.removeprefix(prefix): value
        for prefix in _PREFIXES
        for name, value in os.environ.items()
        if name.startswith(prefix)
    }
