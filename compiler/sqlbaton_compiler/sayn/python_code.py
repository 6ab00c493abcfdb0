"""Reads Python tasks from their syntax trees. None of a project's Python runs in a compile."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from sqlbaton_compiler.files.folder import Folder, ProjectTooLarge
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError, did_you_mean
from sqlbaton_compiler.settings.naming import Use

FOLDER = "python"

_DECORATORS = ("sayn.task", "sayn.tasks.python.task", "sqlbaton.task", "sqlbaton.tasks.api.task")
_DECORATOR_KEYS = ("sources", "outputs", "parents", "tags", "on_fail")
_CONTEXTS = ("self", "context", "ctx", "task")
_MAX_REEXPORTS = 20
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class TaskCode(NamedTuple):
    """What a task's source code declares."""

    file: str
    config: dict[str, Any]  # The decorator's arguments.
    uses: list[tuple[Use, Location]]
    computed: list[tuple[str, Location]]  # Each `src`, `out` or argument that is not a literal.


class _Module:
    def __init__(self, name: str, file: str, tree: ast.Module) -> None:
        self.name = name
        self.file = file
        self.definitions = dict(_definitions(tree.body))
        self.imports: dict[str, str] = {}  # The dotted name that each imported name stands for.
        self.starred: list[str] = []
        package = name.split(".") if file.endswith("/__init__.py") else name.split(".")[:-1]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    self.imports[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) + 1 - node.level] if node.level else []
                source = ".".join(filter(None, [*above, node.module]))
                for alias in node.names:
                    self.imports[alias.asname or alias.name] = f"{source}.{alias.name}".lstrip(".")
                self.starred += [source] * (node.names[0].name == "*")

    def dotted_names(self, node: ast.AST) -> list[str]:
        """Return the dotted names that a name, or an attribute of one, may stand for."""
        if isinstance(node, ast.Attribute):
            return [f"{owner}.{node.attr}" for owner in self.dotted_names(node.value)]
        if not isinstance(node, ast.Name):
            return []
        if node.id in self.definitions:
            return [f"{self.name}.{node.id}".lstrip(".")]
        if node.id in self.imports:
            return [self.imports[node.id]]
        return [f"{source}.{node.id}" for source in self.starred]

    def decorator_of(self, node: ast.AST) -> ast.expr | None:
        for decorator in node.decorator_list if isinstance(node, _Function) else ():
            named = decorator.func if isinstance(decorator, ast.Call) else decorator
            if any(name in _DECORATORS for name in self.dotted_names(named)):
                return decorator
        return None


class PythonCode:
    """The files under python/."""

    def __init__(self, project: Folder) -> None:
        self._project = project
        self._modules: dict[str, _Module] = {}

    def files(self) -> dict[str, str]:
        """Return the Python files, and the other text files beside them."""
        texts = {}
        for path in self._paths:
            try:
                texts[path] = self._project.read(path)
            except UserError as error:
                if path.endswith(".py") or isinstance(error, ProjectTooLarge):
                    raise
        return texts

    def decorated_in(self, name: str, at: Location) -> list[str]:
        """Return the names of the @task functions that a module defines or imports."""
        module = self._require_module(name, at)
        starred = filter(None, map(self._module, module.starred))
        names = {*module.imports, *(n for m in (module, *starred) for n in m.definitions)}
        return sorted(
            each
            for each in names
            if (found := self._definition(f"{name}.{each}")) and found[0].decorator_of(found[1])
        )

    def read(self, dotted: str, at: Location) -> TaskCode:
        """Read a class or a function, and all the project's code that it uses."""
        name, _, entry = dotted.rpartition(".")
        named = self._require_module(name, at)
        found = self._definition(dotted)
        if not found:
            fix = did_you_mean(entry, named.definitions, "Write it as module.ClassName.")
            message = f'{named.file} defines no "{entry}".'
            raise UserError(Diagnostic(message, fix, at, code="unknown-python-task"))
        module, node = found
        decorator = module.decorator_of(node)
        if isinstance(node, _Function) and not decorator:
            message, fix = f'"{entry}" is not a task.', "Put @task, from sqlbaton, above it."
            at = self._at(module, node)
            raise UserError(Diagnostic(message, fix, at, code="invalid-python-task"))
        code = TaskCode(module.file, {}, [], [])
        if isinstance(decorator, ast.Call):
            self._read_decorator(module, decorator, code)
        for owner, definition in self._definitions_used_by(module, node):
            for use, call in _uses_in(definition):
                if isinstance(use, Use):
                    code.uses.append((use, self._at(owner, call)))
                else:
                    code.computed.append((use, self._at(owner, call)))
        return code

    def _read_decorator(self, module: _Module, decorator: ast.Call, code: TaskCode) -> None:
        if decorator.args or any(each.arg not in _DECORATOR_KEYS for each in decorator.keywords):
            fix = f"Give it only {', '.join(_DECORATOR_KEYS)}, each by name."
            message, at = "@task cannot take these arguments.", self._at(module, decorator)
            raise UserError(Diagnostic(message, fix, at, code="invalid-python-task"))
        for keyword in decorator.keywords:
            try:
                value = ast.literal_eval(keyword.value)
            except (ValueError, TypeError):
                code.computed.append((str(keyword.arg), self._at(module, keyword)))
                continue
            if isinstance(value, set | tuple):
                value = sorted(value, key=str)
            code.config[str(keyword.arg)] = value

    def _definitions_used_by(self, module: _Module, node: ast.AST) -> list[tuple[_Module, ast.AST]]:
        reached, seen = [(module, node)], {node}
        for owner, definition in reached:
            for name in dict.fromkeys(
                n for e in ast.walk(definition) for n in owner.dotted_names(e)
            ):
                if (found := self._definition(name)) and found[1] not in seen:
                    seen.add(found[1])
                    reached.append(found)
        return reached

    def _definition(self, dotted: str, depth: int = 0) -> tuple[_Module, ast.AST] | None:
        name, _, entry = dotted.rpartition(".")
        if depth > _MAX_REEXPORTS or not (module := self._module(name)):
            return None
        if entry in module.definitions:
            return module, module.definitions[entry]
        names = module.dotted_names(ast.Name(entry))
        return next(filter(None, (self._definition(each, depth + 1) for each in names)), None)

    def _require_module(self, name: str, at: Location) -> _Module:
        if module := self._module(name):
            return module
        fix = did_you_mean(name, self._files, f"Name one in {FOLDER}/, as module.ClassName.")
        raise UserError(
            Diagnostic(f'There is no module "{name}" in {FOLDER}/.', fix, at, code="missing-file")
        )

    def _module(self, name: str) -> _Module | None:
        if name not in self._files and name.partition(".")[0] in (FOLDER, "sayn_python"):
            name = name.partition(".")[2]
        if name in self._files and name not in self._modules:
            self._modules[name] = _Module(name, self._files[name], self._parse(self._files[name]))
        return self._modules.get(name)

    def _parse(self, path: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._project.read(path))
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            message = f"This is not valid Python: {getattr(error, 'msg', 'it cannot be parsed')}."
            at = self._project.locate(path, getattr(error, "lineno", None) or 1)
            raise UserError(
                Diagnostic(message, "Correct this line.", at, code="python-syntax")
            ) from error

    def _at(self, module: _Module, node: ast.AST) -> Location:
        return self._project.locate(module.file, getattr(node, "lineno", 1))

    @cached_property
    def _paths(self) -> list[str]:
        return [path for path in self._project.files(FOLDER) if "/__pycache__/" not in path]

    @cached_property
    def _files(self) -> dict[str, str]:
        """The path of each module."""
        stems = {p.removesuffix(".py").removesuffix("/__init__"): p for p in self._paths}
        return {".".join(s.split("/")[1:]): p for s, p in stems.items() if p.endswith(".py")}


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.AST]]:
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name, node
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                yield name, node
            case ast.If() | ast.Try():
                yield from _definitions(node.body + node.orelse)


def _uses_in(definition: ast.AST) -> Iterator[tuple[Use | str, ast.AST]]:
    """Yield each call of `src` or `out`: a Use, or "src" or "out" if it has no literal name."""
    nodes = list(ast.walk(definition))
    receivers = {*_CONTEXTS, *(node.arg for node in nodes if isinstance(node, ast.arg))}
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    named = [n for n in nodes if isinstance(n, ast.Attribute) and n.attr in ("src", "out")]
    assigned = {node.attr for node in named if isinstance(node.ctx, ast.Store)}
    for node in named:
        receiver = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
        if node in calls and receiver in receivers:
            yield _use_of(node.attr, calls[node]) or node.attr, node
        elif receiver in _CONTEXTS and node.attr not in assigned:  # As in map(self.src, names).
            yield node.attr, node


def _use_of(role: str, call: ast.Call) -> Use | None:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    with suppress(ValueError, TypeError, KeyError):
        name = ast.literal_eval(call.args[0] if call.args else keywords["obj"])
        level = ast.literal_eval(keywords["level"]) if "level" in keywords else None
        if isinstance(name, str) and isinstance(level, str | None):
            return Use("src" if role == "src" else "out", name, level)
    return None
