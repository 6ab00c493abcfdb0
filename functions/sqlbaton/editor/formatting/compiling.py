"""Compiles a project before and after formatting, to compare the SQL that placeholders write."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sqlbaton.editor.formatting.keywords import KEYWORDS
from sqlbaton.editor.formatting.refusals import refusal_if_uncompiled, would_change_sql
from sqlbaton_compiler.model.action_sql import scripts_of
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Foreign, Graph, UnitTest
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.sql.tokens import tokens_and_comments
from sqlbaton_compiler.warm.compiler import WarmCompiler

_Texts = Mapping[str, str]  # By path within the project.
_Meaning = set[tuple[str, object]]  # Pairs of a file and something that the file compiled to.


class Comparison:
    def __init__(self, root: Path, options: CompileOptions, unsaved: _Texts) -> None:
        self._compiler = WarmCompiler(root, may_download=False)
        self._options = options
        self._unsaved = dict(unsaved)
        self._tokens = cache(_tokens)
        compiled = self._compiler.compile(options, unsaved)
        self._before, self._incomplete = compiled.graph, compiled.incomplete

    @property
    def compiles(self) -> bool:
        return not self._before.errors

    def refusals(self, formatted: _Texts) -> dict[str, Diagnostic]:
        """Return the files to leave alone, each with the reason."""
        compiled, refused = self._compiled_files(), {}
        for path in formatted.keys() - compiled:
            if refusal := refusal_if_uncompiled(path, formatted[path]):
                refused[path] = refusal
        texts = {path: text for path, text in formatted.items() if path not in refused}
        if compiled:
            harmed = texts.keys() - self._harmless({}, texts).keys()
            refused |= {path: would_change_sql(path) for path in harmed}
        return refused

    def _compiled_files(self) -> set[str]:
        """Return the files whose SQL is all in the graph."""
        graph = self._before
        if self.compiles:
            return set(graph.source_map.files)
        files = {action.file for action in graph.actions} | {test.file for test in graph.tests}
        return files - self._incomplete

    def _harmless(self, accepted: _Texts, texts: _Texts) -> _Texts:
        """Return `accepted`, plus each of `texts` that leaves the compiled SQL the same."""
        if not texts:
            return accepted
        both = {**accepted, **texts}
        after = self._compiler.compile(self._options, self._unsaved | both).graph
        differing = [
            {file for file, _ in meaning(self._before) ^ meaning(after)}
            # Actions come first, because a test also contains the SQL of the action that it tests.
            for meaning in (self._actions, self._tests, _errors)
        ]
        if not any(differing):
            return both
        if blamed := next(filter(None, (files & texts.keys() for files in differing)), None):
            return self._harmless(accepted, {p: t for p, t in texts.items() if p not in blamed})
        # The changed SQL is in another file's action, as with an inline table. Bisect the texts.
        items, middle = list(texts.items()), len(texts) // 2
        if not middle:
            return accepted
        return self._harmless(self._harmless(accepted, dict(items[:middle])), dict(items[middle:]))

    def _actions(self, graph: Graph) -> _Meaning:
        meaning: _Meaning = set()
        for action in graph.actions:
            scripts = [action.contents] if isinstance(action, Foreign) else scripts_of(action)
            sql = tuple(map(self._tokens, scripts))
            meaning.add((action.file, (action.name, frozenset(action.dependencies), sql)))
        return meaning

    def _tests(self, graph: Graph) -> _Meaning:
        return {(t.file, (t.name, *map(self._tokens, _sql_of(t)))) for t in graph.tests}


def _errors(graph: Graph) -> _Meaning:
    return {(error.at.file if error.at else "", error.code) for error in graph.errors}


def _sql_of(test: UnitTest) -> tuple[str, ...]:
    queries = test.query, test.expected, test.existing, test.where
    return *queries, *test.pre_operations, *test.post_operations, *test.inputs.values()


def _tokens(sql: str) -> tuple[str, ...]:
    """List the tokens and comments, with keywords in capitals. After a dot, a word is a name."""
    texts: list[str] = []
    for token in tokens_and_comments(sql):
        is_keyword = token[0].upper() in KEYWORDS and texts[-1:] != ["."]
        texts.append(token[0].upper() if is_keyword else token[0].rstrip())
    return tuple(texts)
