"""BigQuery's limits on a run, which apply to both requests and schedules."""

import re
from collections.abc import Mapping

from sqlbaton_compiler.model.errors import UsageError

MAX_CONCURRENCY = 200  # BigQuery allows one account 300 requests at a time.
_LABEL = re.compile(r"(?!sqlbaton_)[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}")
_MAX_LABELS = 60  # BigQuery allows 64, and SQLBaton adds some.


def check_labels(labels: Mapping[str, str]) -> None:
    if len(labels) > _MAX_LABELS:
        raise UsageError(
            "job_labels", f"A job may have at most {_MAX_LABELS} labels.", code="invalid-label"
        )
    for label in map("=".join, labels.items()):
        if not _LABEL.fullmatch(label):
            fix = (
                "Use up to 63 lowercase letters, digits, _ and - on each side."
                " A key starts with a letter, and not with sqlbaton_."
            )
            raise UsageError(
                "job_labels", f'"{label}" is not a valid label.', fix, code="invalid-label"
            )
