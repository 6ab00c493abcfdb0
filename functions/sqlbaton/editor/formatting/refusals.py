"""The errors for a file whose formatted text is not known to give the same SQL."""

from sqlbaton.editor.formatting.sqlx import may_write_anything
from sqlbaton_compiler.model.errors import Diagnostic, Location


def would_change_sql(path: str) -> Diagnostic:
    message = "Formatting this file would change the SQL that it compiles to."
    fix = (
        "Look for a placeholder or a Jinja tag that writes a comment, a quote or part of a name. "
        "End such a comment with a line break, and write a quote together with its partner."
    )
    return Diagnostic(message, fix, Location(path), code="format-changes-sql")


def refusal_if_uncompiled(path: str, text: str) -> Diagnostic | None:
    """Judge a file whose compiled SQL is unknown. Its tokens are enough if it has plain SQL."""
    if not may_write_anything(text):
        return None
    message = (
        "This file does not compile as part of a project, so formatting could change"
        " the SQL that its placeholders or Jinja tags write."
    )
    fix = "Make `sqlbaton compile` succeed with this file, and then run `sqlbaton format`."
    return Diagnostic(message, fix, Location(path), code="format-unchecked")
