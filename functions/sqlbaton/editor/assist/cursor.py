"""A place in a file that is being edited, and what is written there."""

import re
from functools import cached_property
from itertools import takewhile

from sqlbaton.editor.assist.includes import Includes, Use
from sqlbaton.editor.assist.mentions import Mention, mentions_in
from sqlbaton.editor.assist.ranges import line_and_column
from sqlbaton.editor.assist.regions import Region, is_in_prose, region_at
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton_compiler.model.graph import Action
from sqlbaton_compiler.sql.names import Name

_NAME = re.compile(r"(?:[\w.]|`[^`\n]*`|(?<=\w)-(?=\w))+")


class Cursor:
    """`text` is the file as it is now. The snapshot is older if a compile is still running."""

    def __init__(self, snapshot: Snapshot, path: str, text: str, offset: int) -> None:
        self.snapshot = snapshot
        self.path = path
        self.text = text
        self.offset = offset

    @property
    def is_compiled(self) -> bool:
        return self.snapshot.text(self.path) == self.text

    @property
    def line_and_column(self) -> tuple[int, int]:
        return line_and_column(self.text, self.offset)

    @cached_property
    def region(self) -> Region:
        return region_at(self.path, self.text, self.offset)

    @property
    def is_in_prose(self) -> bool:
        """Whether the SQL here is a comment or a string."""
        return is_in_prose(self.text[: self.offset])

    @cached_property
    def word(self) -> re.Match[str] | None:
        """The name here, with its dots and backticks."""
        line = self.text.rfind("\n", 0, self.offset) + 1
        words = takewhile(
            lambda found: found.start() <= self.offset, _NAME.finditer(self.text, line)
        )
        return next((found for found in words if self.offset <= found.end()), None)

    @cached_property
    def table(self) -> Name | None:
        """The table whose name is written here in plain SQL."""
        if self.region.language != "sql" or not self.word or "." not in self.word[0]:
            return None
        analysis = self.snapshot.analysis
        name = Name.parse(self.word[0].replace("`", "")).within(analysis.graph.project)
        return name if name in analysis.readers or name in analysis.actions_by_table else None

    @cached_property
    def includes(self) -> Includes:
        return Includes(self.snapshot.graph.source_map.files | {self.path: self.text})

    @cached_property
    def mention(self) -> tuple[Mention, list[Action]] | None:
        """The reference to an action at the cursor, and the actions that it can mean."""
        for each in mentions_in(self.path, self.text):
            is_here = each.lead <= self.offset <= each.end
            if is_here and (actions := self.snapshot.actions_named(each.parts)):
                return each, actions
        return None

    @cached_property
    def include(self) -> Use | None:
        if self.region.language not in ("config", "javascript"):
            return None
        uses = self.includes.uses(self.path, self.text)
        return next((use for use in uses if use.start <= self.offset <= use.end), None)
