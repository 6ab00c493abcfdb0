"""How a selector is written. selectors.py says what it matches."""

from collections.abc import Iterable
from typing import NamedTuple

_ASSERTIONS = "assertions:"
_COMPARING = ("changed", "affected")


class Comparison(NamedTuple):
    """A term that needs the project compiled at a git ref too."""

    method: str
    ref: str

    @property
    def key(self) -> str:
        """Its name in `Graph.changed`. No ref holds a colon."""
        return self.ref if self.method == "changed" else f"{self.method}:{self.ref}"


class Part(NamedTuple):
    """One side of an `&`, such as `assertions:+tag:daily`."""

    term: str
    ancestors: bool
    descendants: bool
    assertions: bool

    @classmethod
    def parse(cls, text: str) -> "Part":
        whole = text.strip()
        rest = whole.removeprefix(_ASSERTIONS)
        term = rest.removeprefix("+").removesuffix("+")
        return cls(term, rest.startswith("+"), rest.endswith("+"), rest != whole)

    @property
    def group(self) -> str:
        """The selector between the brackets of a term such as `(tag:a&tag:b)`. They do not nest."""
        return self.term[1:-1] if self.term[:1] + self.term[-1:] == "()" else ""

    @property
    def comparison(self) -> Comparison | None:
        method, colon, ref = self.term.partition(":")
        return Comparison(method, ref) if colon and method in _COMPARING else None


def parts_of(selector: str) -> list[Part]:
    return [Part.parse(each) for each in selector.split("&")]


def comparisons_in(selectors: Iterable[str]) -> list[Comparison]:
    ungrouped = (Part.parse(selector).group or selector for selector in selectors)
    found = (part.comparison for selector in ungrouped for part in parts_of(selector))
    return list(dict.fromkeys(filter(None, found)))
