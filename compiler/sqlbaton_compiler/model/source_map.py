"""What a compile keeps so that a place in its SQL can be traced to a file. See mapping/.

It is kept apart from the actions, so moving a line changes no action and no release's hash. It
holds only what the compile already had, and positions are worked out on request.
"""

from msgspec import Struct


class Filling(Struct, frozen=True, array_like=True, gc=False):
    """One rendering of a block of a SQLX file."""

    file: str
    block: int  # The file's own SQL is block 0.
    values: tuple[str, ...]  # What each placeholder wrote.
    is_nested: bool = False  # A placeholder of another block wrote it, as with a test's input.


class Trace(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where an action or a unit test came from."""

    file: str
    line: int | None = None  # The line of the definition, unless that is the whole file.
    fillings: tuple[Filling, ...] = ()
    added: tuple[str, ...] = ()  # Statements that came from JavaScript rather than from a block.
    helpers: tuple[str, ...] = ()  # Other files that may hold its SQL.

    @property
    def files(self) -> list[str]:
        filled = (filling.file for filling in self.fillings)
        return list(dict.fromkeys([self.file, *filled, *self.helpers]))


class SourceMap(Struct, frozen=True, omit_defaults=True):
    """Traces by the name of the action or test, and the text of the files that they name."""

    actions: dict[str, Trace] = {}
    tests: dict[str, Trace] = {}
    files: dict[str, str] = {}
