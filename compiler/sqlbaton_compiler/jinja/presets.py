"""Presets: keys that an action inherits, to any depth, and may override."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.files.shapes import KeyPath
from sqlbaton_compiler.jinja.templates import TASK, Templates
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError, did_you_mean
from sqlbaton_compiler.settings.naming import Use

# In these keys a single name becomes a list, so that it adds to the inherited list and does not
# replace it.
_LISTS = ("dependencies", "nonNull", "outputs", "parents", "rowConditions", "sources", "tags")


class Keys(NamedTuple):
    """The keys of a task or a preset, with the place in the file of the top two levels."""

    values: dict[str, Any]
    parts: dict[KeyPath, Part]

    @classmethod
    def written(cls, values: Mapping[str, Any], part: Part) -> "Keys":
        paths: list[KeyPath] = [(), *((key,) for key in values)]
        paths += [(k, inner) for k, v in values.items() if isinstance(v, dict) for inner in v]
        return cls(_with_lists(values), {path: part.at(*path) for path in paths})

    def over(self, parent: "Keys") -> "Keys":
        """Return these keys merged onto the parent's."""
        values = merged(parent.values, self.values)
        # The child's keys go last, because the later of two spellings of one setting wins.
        own = {key: values.pop(key) for key in self.values}
        return Keys(values | own, parent.parts | self.parts)

    def locate(self, path: KeyPath = ()) -> Location:
        known = next(path[:depth] for depth in (2, 1, 0) if path[:depth] in self.parts)
        return self.parts[known].at(*path[len(known) :]).locate()

    def parameters(
        self, templates: Templates, task: Mapping[str, str], uses: list[Use]
    ) -> dict[str, Any]:
        """Render the parameters, once, against the project's values."""
        written = self.values.get("parameters") or {}
        if not isinstance(written, dict):
            at = self.locate(("parameters",))
            message, fix = "These are not parameters.", "Write NAME: VALUE."
            raise UserError(Diagnostic(message, fix, at, code="invalid-parameters"))
        return dict(
            templates.render_within(written, {TASK: task}, self.locate, uses, ("parameters",))
        )

    def properties(
        self, templates: Templates, scope: Mapping[str, Any], uses: list[Use]
    ) -> dict[str, Any]:
        """Render every key except `parameters` and `preset`."""
        others = {k: v for k, v in self.values.items() if k not in ("parameters", "preset")}
        return dict(templates.render_within(others, scope, self.locate, uses))


def _with_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    lists: dict[str, Any] = {k: [values[k]] for k in _LISTS if isinstance(values.get(k), str)}
    if isinstance(checks := values.get("assertions"), dict):
        lists["assertions"] = _with_lists(checks)
    return {**values, **lists}


def merged(parent: Any, child: Any) -> Any:
    """Mappings merge, lists join with the parent's first, and otherwise the child wins."""
    if isinstance(parent, dict) and isinstance(child, dict):
        return parent | {key: merged(parent.get(key), value) for key, value in child.items()}
    return parent + child if isinstance(parent, list) and isinstance(child, list) else child


class Presets:
    """The presets of the project or, with an `outer`, of one task file."""

    def __init__(self, written: Mapping[str, Keys], outer: "Presets | None" = None) -> None:
        self._written = written
        self._outer = outer
        self._resolved: dict[str, Keys] = {}

    def faults(self) -> list[Diagnostic]:
        """Check the presets, used or not, and return the errors of the first broken one."""
        found: list[Diagnostic] = []
        for name in self._written:
            try:
                self._resolve(name)
            except UserError as error:
                found += error.diagnostics
                break  # Every preset that inherits from this one would repeat the error.
        return found

    def applied_to(self, keys: Keys) -> Keys:
        name = keys.values.get("preset")
        return keys if name is None else keys.over(self.named(name, keys.locate(("preset",))))

    def named(self, name: object, at: Location) -> Keys:
        if isinstance(name, str) and name in self._written:
            return self._resolve(name)
        if isinstance(name, str) and self._outer and name in self._outer._written:
            return self._outer._resolve(name)
        known = [*(self._outer._written if self._outer else ()), *self._written]
        fix = did_you_mean(str(name), known, 'Define it under "presets".')
        raise UserError(Diagnostic(f'There is no preset "{name}".', fix, at, code="unknown-preset"))

    def _resolve(self, name: str) -> Keys:
        """Follow the parents up to a preset that is already resolved, and merge on the way down."""
        chain: dict[str, Keys] = {}
        current, base = name, None
        while (base := self._resolved.get(current)) is None:
            keys = chain[current] = self._written[current]
            parent = keys.values.get("preset")
            if parent is None:
                break
            # A task file's preset extends the project's preset of the same name.
            if self._outer and parent == current:
                base = self._outer.named(parent, keys.locate(("preset",)))
                break
            if not isinstance(parent, str) or parent not in self._written:
                base = self.named(parent, keys.locate(("preset",)))
                break
            if parent in chain:
                names = " → ".join([*list(chain)[list(chain).index(parent) :], parent])
                message = f"These presets inherit from each other: {names}."
                at = keys.locate(("preset",))
                raise UserError(Diagnostic(message, "Remove one.", at, code="preset-cycle"))
            current = parent
        for each, keys in reversed(chain.items()):
            base = self._resolved[each] = keys.over(base) if base else keys
        return self._resolved[name]


def written_in(presets: Mapping[str, Mapping[str, Any]], file: Part) -> dict[str, Keys]:
    return {name: Keys.written(keys, file.at("presets", name)) for name, keys in presets.items()}
