"""Lists the lint rules, and runs those that a project has not disabled."""

from collections.abc import Callable, Collection, Iterable, Mapping

from sqlbaton.analysis.check import Analysis, Checker
from sqlbaton.analysis.findings import Finding, in_order
from sqlbaton.analysis.lint import layers, names, policy_tags, references, syntax
from sqlbaton.analysis.lint.project import Memo, Project
from sqlbaton.analysis.sources import Sources, no_sources
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError, did_you_mean
from sqlbaton_compiler.model.graph import Graph

RULES: dict[str, Callable[[Project], Iterable[Diagnostic]]] = {
    "sql-syntax": syntax.sql_syntax,
    "missing-ref": references.missing_ref,
    "invalid-name": names.invalid_name,
    "untagged-copy": policy_tags.untagged_copy,
    "source-joins": layers.source_joins,
    "source-prefix": layers.source_prefix,
    "raw-declaration": layers.raw_declaration,
    "backward-dependency": layers.backward_dependency,
    "intermediate-prefix": layers.intermediate_prefix,
    "duplicate-output": layers.duplicate_output,
    "missing-description": layers.missing_description,
    "missing-assertion": layers.missing_assertion,
}
ADVISORY = RULES.keys() - {"sql-syntax", "invalid-name"}  # BigQuery accepts what these find.


def lint(graph: Graph, folder: Folder, sources: Sources = no_sources) -> list[Finding]:
    """Lint a graph that compiled without errors. The findings are sorted by file and line."""
    return Linter().lint(Checker(sources).check(graph), folder)


class Linter:
    """Runs the rules. A later run reuses the cached work of each unchanged action."""

    def __init__(self, skipped: Collection[str] = ()) -> None:
        self._skipped = skipped
        self._memo: Memo = {}

    def lint(
        self,
        analysis: Analysis,
        folder: Folder,
        only: Collection[str] | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> list[Finding]:
        """Lint every action, or at least those in `only`. `meanwhile` may raise to cancel."""
        disabled = analysis.graph.disabled_rules
        _refuse_unknown(disabled)
        project = Project(analysis, folder, only, self._memo, meanwhile)
        for name in self._memo.keys() - project.by_name.keys():
            del self._memo[name]
        names = (name for name in RULES if name not in disabled and name not in self._skipped)
        return in_order(Finding.of(found, name) for name in names for found in RULES[name](project))


def _refuse_unknown(disabled: Mapping[str, Location]) -> None:
    advice = f"The rules are {', '.join(RULES)}."
    if unknown := [
        Diagnostic(
            f'No lint rule is named "{name}".',
            did_you_mean(name, RULES, advice),
            at,
            code="unknown-rule",
        )
        for name, at in disabled.items()
        if name not in RULES
    ]:
        raise UserError(*unknown)
