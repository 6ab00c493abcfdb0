"""Renders the presets of SQLX and JavaScript, and the parameters and Jinja of SQLX."""

import re
from collections.abc import Collection, Iterable
from posixpath import basename, dirname
from typing import Any

from sqlbaton_compiler.jinja.presets import Keys, Presets, merged
from sqlbaton_compiler.jinja.templates import TASK, Templates, may_hold_jinja
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.settings.naming import Use
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.js_lexer import entries_of_object
from sqlbaton_compiler.sqlx.js_literals import value_of_entry
from sqlbaton_compiler.sqlx.template import SqlxTemplate

_NAME_IN_TAG = re.compile(r"\{\{ *+(\w++) *+\}\}")


class SqlxParameters:
    def __init__(
        self,
        configuration: Configuration,
        presets: Presets,
        templates: Templates,
        diagnostics: list[Diagnostic],
    ) -> None:
        self._project = configuration.project
        self._variables = configuration.parameters.values | configuration.parameters.built_in
        self._presets = presets
        self._templates = templates
        self.has_jinja = configuration.declares_parameters
        self._diagnostics = diagnostics
        self.configs: dict[str, dict[str, Any]] = {}  # Rendered presets. See runtime/presets.js.
        self.uses: dict[str, list[Use]] = {}  # By file.
        self.templates: set[str] = set()  # The files whose Jinja has been rendered.

    def is_plain(self, text: str) -> bool:
        """Say whether a text parses the same whatever the parameters and the presets are."""
        if self.has_jinja:
            return not (may_hold_jinja(text) or "preset" in text or "parameters" in text)
        return "{{" not in text and "preset" not in text

    def inherit(self, earlier: "SqlxParameters", changed: Collection[str]) -> None:
        """Keep what an earlier compile found in the files that have not changed."""
        self.configs = dict(earlier.configs)
        self.uses = {path: uses for path, uses in earlier.uses.items() if path not in changed}
        self.templates = earlier.templates.difference(changed)

    def parse(self, path: str, text: str) -> lexer.Sqlx:
        """Parse one of the project's files. Its preset must be known before its Jinja can run."""
        is_template = self.has_jinja and may_hold_jinja(text)
        if not self.has_jinja and "{{" in text:
            self._warn_of_jinja(path, text)
        parsed = lexer.parse(text, jinja=is_template)
        if not (is_template or "preset" in text or (self.has_jinja and "parameters" in text)):
            return parsed
        name = basename(path).partition(".")[0]
        preset = self._literal(path, parsed, "preset", is_required=is_template)
        own = self._literal(path, parsed, "parameters", is_required=True) if self.has_jinja else {}
        scope = self._scope(preset, path, name, own or {})
        if not is_template:
            return parsed
        self.templates.add(path)
        template = SqlxTemplate(parsed, text)
        rendered = self._templates.render(
            template.source, scope, lambda line: self._project.locate(path, line)
        )
        self.uses[path] += rendered.uses
        return template.parse(rendered.text)

    def add_presets(self, keys: Iterable[str]) -> None:
        """Render the presets that JavaScript asked for and did not find."""
        for key in keys:
            try:
                self.configs[key] = {}
                preset, path, name = key.rsplit("\n", 2)
                self._scope(preset, path, name, {})
            except UserError as error:
                self._diagnostics += error.diagnostics

    def _warn_of_jinja(self, path: str, text: str) -> None:
        names = (found for found in _NAME_IN_TAG.finditer(text) if found[1] in self._variables)
        if found := next(names, None):
            message = f"{found[0]} stays as it is: without parameters, a project has no Jinja."
            at = self._project.locate(path, text.count("\n", 0, found.start()) + 1)
            fix = 'If it is Jinja, add "parameters: {}" to sqlbaton.yaml.'
            self._diagnostics.append(
                Diagnostic(message, fix, at, "warning", code="jinja-not-enabled")
            )

    def _scope(self, preset: object, path: str, name: str, own: object) -> dict[str, Any]:
        """Return the names that an action's Jinja sees, and render its preset with them."""
        task = {"name": name, "group": basename(dirname(path))}
        uses = self.uses.setdefault(path, []) if path.endswith(".sqlx") else []
        keys = Keys({}, {})
        if preset is not None:
            keys = self._presets.named(preset, self._locate(path, "preset", str(preset)))
        if not isinstance(own, dict):
            at = self._locate(path, "parameters")
            raise UserError(
                Diagnostic(
                    "These are not parameters.",
                    "Write { name: value }.",
                    at,
                    code="invalid-parameters",
                )
            )
        own = self._templates.render_within(
            own, {TASK: task}, lambda _: self._locate(path, "parameters"), uses
        )
        scope: dict[str, Any] = merged(keys.parameters(self._templates, task, uses), own)
        scope[TASK] = task
        if preset is not None:
            config = keys.properties(self._templates, scope, uses)
            self.configs[f"{preset}\n{path}\n{name}"] = config
        return scope

    def _literal(self, path: str, parsed: lexer.Sqlx, key: str, is_required: bool) -> Any:
        """Read a key of the config without running it. `parameters` is also removed from it."""
        config = parsed.config
        if not config or key not in config.code:
            return None
        if not (span := entries_of_object(config.code).get(key)):
            return None
        written = config.code[span]
        try:
            value = value_of_entry(written)
        except ValueError:
            if not is_required:
                return None
            message = f'Jinja needs "{key}" before any JavaScript runs, so it cannot be computed.'
            fix = "Write it with plain text, numbers, lists and objects."
            raise UserError(
                Diagnostic(message, fix, self._locate(path, key), code="not-a-literal")
            ) from None
        if key == "parameters":
            blank = "...{}" + re.sub(".", " ", written[5:])  # Offsets and lines stay as they are.
            config.code = config.code[: span.start] + blank + config.code[span.stop :]
        return value

    def _locate(self, path: str, *near: str) -> Location:
        return self._project.locate(path, 1, *near)
