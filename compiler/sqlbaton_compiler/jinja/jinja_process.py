"""The process that renders Jinja, sandboxed and strict. See templates.py."""

import faulthandler
import json
import pickle
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, MutableMapping, Set
from copy import deepcopy
from functools import lru_cache, wraps
from posixpath import normpath
from typing import Any, Literal

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing
from msgspec import structs

from sqlbaton_compiler.files.hidden import is_visible
from sqlbaton_compiler.jinja.templates import LOOP_ADVICE, TASK, Rendered, Setup
from sqlbaton_compiler.model.errors import UserError, did_you_mean
from sqlbaton_compiler.settings.naming import BadName, Use
from sqlbaton_compiler.sql.tokens import Token, tokens_and_comments

MAX_CHARACTERS = 8_000_000

_FILE = "template:"  # Prefixes an included file's path. Alone, it names the main template.
_SELF = "_parameter_self"
_CONCAT = "$concat"  # The filter that replaces `~`. No template can spell this name.
_TEXT_FILTERS = ("capitalize", "lower", "replace", "string", "title", "trim", "upper")
_UNDEFINED = re.compile(r"'(\w+)' is undefined")
_NEGATIVE = re.compile(r"-[0-9]+")


class _Undefined(jinja2.StrictUndefined):
    # A list prints its items with `repr`, which must fail too.
    __repr__ = jinja2.StrictUndefined.__str__


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        assert isinstance(self.environment, _Environment)
        found = super().resolve_or_missing(key)
        return self.environment.look_up(key) if found is missing else found


class _Generator(CodeGenerator):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:  # noqa: N802
        """Make `~` join text as the rest of the output does, and let `self` name a parameter."""
        if not node.find(nodes.Block):  # Jinja's own `self` serves only to repeat a block.
            for name in node.find_all(nodes.Name):
                name.name = _SELF if name.name == "self" else name.name
        for concat in list(node.find_all(nodes.Concat)):
            operands = nodes.List(concat.nodes)
            concat.nodes = [nodes.Filter(operands, _CONCAT, [], [], None, None)]
            concat.set_lineno(concat.lineno)
        node.set_environment(self.environment)
        super().visit_Template(node, frame)


class _Loader(jinja2.BaseLoader):
    """Loads included files by their path from the project's root. Hidden files are refused."""

    def load(
        self, environment: Any, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> jinja2.Template:
        project, path = environment.setup.project, normpath(name).lstrip("/")
        environment.included.add(path)
        if not is_visible(project, path) or not project.holds(path):
            raise jinja2.TemplateNotFound(name)
        template: jinja2.Template = environment.template_of(project.read(path), path)
        return template


class _Environment(SandboxedEnvironment):
    context_class = _Context
    code_generator_class = _Generator

    def __init__(self, setup: Setup) -> None:
        super().__init__(
            loader=_Loader(),
            undefined=_Undefined,
            finalize=_blank_if_null,
            keep_trailing_newline=True,
            cache_size=0,  # A cached import would keep the parameters of its first importer.
        )
        self.setup = setup
        self.included: set[str] = set()
        self._functions, self.globals = dict(self.globals), {}
        self._code_of = lru_cache(256)(self.compile)
        self._scope: dict[str, Any] = {}
        self._helpers: dict[str, Any] = {}  # A parameter of the same name hides a helper.
        self._rendered = Rendered()
        self._negatives: set[str] = set()  # The negative numbers written directly after a minus.
        self.filters[_CONCAT] = self._concat_operands
        for name in _TEXT_FILTERS:
            self.filters[name] = _with_converted_input(self.filters[name], _blank_if_null)
        self.filters["join"] = _with_converted_input(
            self.filters["join"], lambda xs: map(_blank_if_null, xs)
        )

    def template_of(self, source: str, path: str) -> jinja2.Template:
        code = self._code_of(source, path, _FILE + path)
        return self.template_class.from_code(self, code, {})

    def render(self, source: str, scope: dict[str, Any], takes_config: bool) -> Rendered:
        self._rendered = Rendered()
        self._negatives = set()
        self._scope = dict(scope)
        self._helpers = {"src": self._name_function("src"), "out": self._name_function("out")}
        if TASK in scope:
            self._helpers["task"] = self._scope.pop(TASK)
        if takes_config:
            self._helpers["config"] = self._configure
        try:
            text = self.concat(self.template_of(source, "").generate())
            self._rendered.text = _separate_minus_signs(text, self._negatives)
        except Exception as error:  # A template can raise whatever Python can.
            return Rendered(fault=(*self._explain(error), *_file_and_line(error)))
        return self._rendered

    def concat(self, chunks: Iterable[str]) -> str:
        """Join the output of a template, a macro or a block, up to the limit on its length."""
        kept: list[str] = []
        length = 0
        for chunk in filter(None, chunks):
            if (length := length + len(chunk)) > MAX_CHARACTERS:
                raise OverflowError(f"it gives more than {MAX_CHARACTERS:,} characters")
            if kept and kept[-1].endswith("-") and (number := _NEGATIVE.match(chunk)):
                self._negatives.add(number[0])
            kept.append(chunk)
        return "".join(kept)

    @jinja2.pass_context  # This keeps Jinja from running the filter once, when it compiles.
    def _concat_operands(self, _: Context, operands: list[Any]) -> str:
        return self.concat(str(_blank_if_null(each)) for each in operands)

    def look_up(self, name: str) -> Any:
        parameters = self.setup.parameters
        name = "self" if name == _SELF else name
        if name not in self._scope and name in parameters.values:
            # Copied, because a template may modify the value.
            self._scope[name] = deepcopy(parameters.values[name])
        if name in self._scope:
            return self._scope[name]
        if name in parameters.built_in:
            self._rendered.reads_clock |= name in parameters.defaulted
            value = parameters.built_in[name]
            return value if isinstance(value, bool) else f"'{value}'"
        return self._helpers.get(name, self._functions.get(name, missing))

    def _name_function(self, role: Literal["src", "out"]) -> Callable[..., str]:
        def name_of(name: object, level: str | None = None) -> str:
            use = Use(role, str(name), level)
            self._rendered.uses.append(use)
            return self.setup.naming.text(use)

        return name_of

    def _configure(self, **keys: Any) -> str:
        self._rendered.config |= json.loads(json.dumps(keys, default=str))
        return ""

    def _explain(self, error: Exception) -> tuple[str, str]:
        text = str(error)[:500].rstrip(".")
        match error:
            case jinja2.UndefinedError() if found := _UNDEFINED.fullmatch(text):
                parameters = self.setup.parameters
                known = [*self._scope, *self._helpers, *parameters.values, *parameters.built_in]
                advice = 'Declare it under "parameters", or give it a |default(…).'
                name = found[1].replace(_SELF, "self")
                return f'"{name}" is not defined.', did_you_mean(name, known, advice)
            case jinja2.TemplateNotFound():
                return f'There is no file "{text}" to include.', "Name it from the project's root."
            case jinja2.TemplateSyntaxError(message=message):
                fix = "Correct it, or put {% raw %} and {% endraw %} around text that is not Jinja."
                return f"This is not valid Jinja: {str(message).rstrip('.')}.", fix
            case SecurityError():
                return f"Jinja's sandbox refuses this: {text}.", "Use only parameters and filters."
            case MemoryError():
                return f"This takes over {self.setup.memory_limit_mb:,} MB of memory.", LOOP_ADVICE
            case OverflowError() | RecursionError():
                return f"This template is past a limit: {text}.", LOOP_ADVICE
            case BadName():
                return f"{text}.", error.fix
            case UserError(diagnostics=[problem]):
                return f"{problem.at} cannot be included. {problem.message}", "Include another."
        return f"This Jinja fails: {text}.", "Correct it, or the values that it is given."


def _blank_if_null(value: Any) -> Any:
    return "" if value is None else value


def _with_converted_input(filter: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a filter that converts its input first."""
    at = int(hasattr(filter, "jinja_pass_arg"))

    @wraps(filter)
    def converting(*args: Any, **keywords: Any) -> Any:
        return filter(*args[:at], convert(args[at]), *args[at + 1 :], **keywords)

    return converting


def _separate_minus_signs(sql: str, negatives: Set[str]) -> str:
    """Add a space where `total-{{ n }}` with a negative n would start a comment.

    Only the whole text shows whether the signs are in a string, where they must stay together.
    """

    def is_accidental(token: Token) -> bool:
        number = _NEGATIVE.match(token[0], 1)
        return token[0].startswith("--") and number is not None and number[0] in negatives

    pieces = []
    while negatives and (comment := next(filter(is_accidental, tokens_and_comments(sql)), None)):
        pieces.append(sql[: comment.start() + 1])
        sql = sql[comment.start() + 1 :]
    return " ".join([*pieces, sql])


def _file_and_line(error: Exception) -> tuple[str, int]:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return (error.filename or "").removeprefix(_FILE), error.lineno
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    own = [(file.removeprefix(_FILE), line) for file, line in frames if file.startswith(_FILE)]
    return own[-1] if own else ("", 1)


def _set_limits(setup: Setup) -> None:
    """Limit memory and time. The time is CPU time, so that a busy machine causes no timeout."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(setup.time_limit_seconds, exit=True)
        return
    # The default handler ends the process, even inside C code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, setup.time_limit_seconds)
    if sys.platform == "linux":
        import resource

        wanted, hard = (setup.memory_limit_mb + 64) << 20, resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _serve() -> None:
    requests = sys.stdin.buffer
    setup = pickle.load(requests)
    _set_limits(setup)
    environment = _Environment(setup)
    while requests.peek(1):  # type: ignore[union-attr]
        rendered = environment.render(*pickle.load(requests))
        rendered.included = list(environment.included)
        environment.included.clear()
        print(json.dumps(structs.asdict(rendered)), flush=True)


if __name__ == "__main__":
    _serve()
