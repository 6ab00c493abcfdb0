"""BigQuery's built-in functions and operators, as signatures/*.txt declare them.

    [qualities] NAME, OTHER_NAME (a TYPE, b? TYPE, c... TYPE) -> TYPE

`A|B` makes one signature of each alternative, and the first signature settles a tie. `?` marks an
argument that may be left out, and `...` one that repeats. `T` is the supertype of the arguments so
declared, `ANY` is any type, and `WORD` is a keyword such as DAY.

| Quality | Means |
|---|---|
| aggregate, window | The kind of function. An aggregate takes OVER too, unless it is `unwindowed` |
| table | A table function. Its arguments and its columns are not checked |
| volatile | Two calls with the same arguments may differ |
| clock | It reads the time, once for each statement |
| ordered, unframed | Its window needs ORDER BY, or takes no frame |
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from sqlbaton.googlesql.types import Type, array_of, struct_of

T = Type("T")
ANY = Type("ANY")
# The functions of these namespaces change too often to list, and take special arguments.
OPEN_NAMESPACES = ("ML", "AI", "OBJ", "VECTOR_INDEX")

_DECLARATION = re.compile(r"(?:\[([a-z ]+)\] )?(.+?) \((.*)\) -> (.+)")
_PARAMETER = re.compile(r"(\w+)(\?)?(\.\.\.)? (\S+?)(?:, |$)")


class Parameter(NamedTuple):
    name: str
    type: Type
    is_optional: bool
    repeats: bool


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: Type


class Function(NamedTuple):
    name: str
    qualities: frozenset[str]
    signatures: tuple[Signature, ...]
    word_at: int | None  # The position of the argument that is a keyword.

    @property
    def folds_rows(self) -> bool:
        """Whether it is an aggregate or a window function."""
        return not self.qualities.isdisjoint(("aggregate", "window"))


@cache
def function_named(name: str) -> Function | None:
    """Find a built-in function or an operator by its name in capitals."""
    declarations = _declarations().get(name)
    if not declarations:
        return None
    signatures = tuple(each for found in declarations for each in _alternatives(found[3], found[4]))
    qualities = frozenset(word for found in declarations for word in (found[1] or "").split())
    words = (n for s in signatures for n, p in enumerate(s.parameters) if p.type.kind == "WORD")
    return Function(name, qualities, signatures, next(words, None))


def function_names() -> list[str]:
    """The names of the built-in functions, without the operators."""
    return [name for name in _declarations() if re.fullmatch(r"[\w.]+", name) and name != "LIKE"]


def declared_type(text: str, alternative: int = 0) -> Type:
    """Read a type as a signature writes it."""
    text = text.split("|")[alternative] if "|" in text else text
    if text.startswith("ARRAY<"):
        return array_of(declared_type(text[6:-1]))
    if text.startswith("STRUCT<"):
        fields = (field.split() for field in text[7:-1].split(", "))
        return struct_of((name, declared_type(type)) for name, type in fields)
    return Type(text)


@cache
def _declarations() -> dict[str, list[re.Match[str]]]:
    by_name: dict[str, list[re.Match[str]]] = {}
    for file in sorted((files(__package__) / "signatures").iterdir(), key=str):
        text = re.sub(r"\n +", " ", file.read_text("utf-8"))
        for line in re.findall(r"(?m)^[^#\n].*", text):
            found = _DECLARATION.fullmatch(line)
            assert found, line
            for name in found[2].split(", "):
                by_name.setdefault(name, []).append(found)
    return by_name


def _alternatives(parameter_list: str, returns: str) -> Iterator[Signature]:
    parameters = _PARAMETER.findall(parameter_list)
    for n in range(1 + max((types.count("|") for *_, types in parameters), default=0)):
        declared = (
            Parameter(name, declared_type(types, n), bool(optional), bool(dots))
            for name, optional, dots, types in parameters
        )
        yield Signature(tuple(declared), declared_type(returns, n))
