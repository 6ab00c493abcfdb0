"""SQL that BigQuery would not parse."""

from collections.abc import Iterator

from sqlbaton.analysis.lint.project import Project
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton_compiler.model.errors import Diagnostic


def sql_syntax(project: Project) -> Iterator[Diagnostic]:
    for script in project.scripts:
        if (error := find_mistake(script.sql)) and error.span:
            yield project.fault_in(script, error.span.start, error.message, error.fix)


def find_mistake(sql: str) -> QueryError | None:
    """Return a script's first syntax error. Later ones may be false, as after an open string."""
    return next((each for each in parse_script(sql).errors if each.code == Code.SYNTAX), None)
