"""The grammar of types, and of the OPTIONS that their fields may have."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from sqlbaton.googlesql.parser.reader import Reader
from sqlbaton.googlesql.statements import Options
from sqlbaton.googlesql.syntax import Name, Node, TypeName
from sqlbaton.googlesql.types import (
    COLLATED,
    RANGES,
    STRING,
    TYPE_NAMES,
    UNKNOWN,
    Type,
    array_of,
    range_of,
    struct_of,
)


@dataclass
class _Details:
    """What the parser collects from every depth of a type."""

    limits: tuple[int, ...] = ()
    misspelt: list[Name] = field(default_factory=list)
    options: dict[str, Options] = field(default_factory=dict)


class TypeParser(Reader, ABC):
    @abstractmethod
    def expression(self, above: int = 0) -> Node: ...

    def options(self) -> Options:
        def option() -> tuple[str, Node]:
            name = ".".join([self.word().text, *(self.path().parts if self.accept(".") else ())])
            self.expect("=", "+ =", "- =")
            return name.lower(), self.expression()

        if not self.sees("OPTIONS ("):
            return {}
        self.at += 1
        return dict(self.parenthesised(option, may_be_empty=True))

    def type_name(self) -> TypeName:
        start, details = self.at, _Details()
        type = self._type(details, "")
        return TypeName(
            self.since(start),
            type,
            () if type.fields else details.limits,
            bool(type.fields and details.limits),
            tuple(details.misspelt),
            details.options,
        )

    def _type(self, details: _Details, path: str) -> Type:
        start = self.at
        match self.accept("ARRAY <", "STRUCT <", "TABLE <", "RANGE <"):
            case "":
                return self._scalar(details)
            case "ARRAY <":
                type = array_of(self._type(details, path))
                self.accept("NOT NULL")
            case "RANGE <":
                type = range_of(self._type(details, path))
            case _:
                fields = (
                    () if self.sees(">") else self.separated(lambda: self._field(details, path))
                )
                type = struct_of(fields)
        self.expect(">")
        is_nested_array = type.kind == type.element.kind == "ARRAY"
        if is_nested_array or (type.kind.startswith("RANGE") and type.kind not in RANGES):
            details.misspelt.append(Name(self.since(start), self.text_since(start)))
            return UNKNOWN
        return type

    def _field(self, details: _Details, path: str) -> tuple[str, Type]:
        is_named = self.peek(1) not in (",", ">", "<", "(", "COLLATE")
        name = self.name().text if is_named else ""
        inner = f"{path}.{name}".removeprefix(".") or "."
        type = self._type(details, inner)
        while self.peek() in ("NOT", "OPTIONS", "DEFAULT"):
            if self.accept("DEFAULT"):
                self.expression(above=4)  # It must not take the closing ">" for a comparison.
            elif self.sees("OPTIONS ("):
                details.options[inner] = self.options()
            else:
                self.expect("NOT NULL")
        return name, type

    def _scalar(self, details: _Details) -> Type:
        name = self.word() if self.sees("INTERVAL") else self.name()
        type = TYPE_NAMES.get(name.text.upper(), UNKNOWN)
        if type is UNKNOWN:
            details.misspelt.append(name)
        if self.sees("("):
            details.limits = self.parenthesised(self.whole_number)
        if self.accept("COLLATE") and self.string().value and type == STRING:
            return COLLATED
        return type
