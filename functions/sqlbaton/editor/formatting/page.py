"""Builds the formatted text. It takes every atom once, in order, and adds only white space."""

import re
from itertools import accumulate

from sqlbaton.editor.formatting.atoms import Atom

WIDTH = 100
INDENT = "  "
_JINJA_BLOCK = re.compile(r"\{%[-+]?\s*+(?:(if|for)|(end(?:if|for))|else|elif)\b[^%]*+%\}")


class Page:
    def __init__(self, atoms: list[Atom]) -> None:
        self._atoms = atoms
        self._edges = [0, *accumulate(_width(atom) + atom.spaced for atom in atoms)]
        self._breaks = [0, *accumulate(atom.starts_line for atom in atoms)]
        self._text: list[str] = []
        self._column = 0
        self._depth = 0
        self._next_depth: int | None = None
        self._next_blank: bool | None = None
        self._next_comment_depth = 0
        self._jinja_depths: list[int] = []

    def __str__(self) -> str:
        return "".join(self._text).lstrip("\n")

    @property
    def depth(self) -> int:
        """The indentation of the line that the next atom goes on."""
        return self._depth if self._next_depth is None else self._next_depth

    def new_line(self, depth: int, blank: bool | None = None, comment_depth: int = 0) -> None:
        """Start a line at the next atom. If `blank` is None, keep the author's blank line."""
        self._next_depth, self._next_blank, self._next_comment_depth = depth, blank, comment_depth

    def width(self, first: Atom, last: Atom) -> int:
        """Return the atoms' width on one line, or more than WIDTH if they cannot share a line."""
        if self._breaks[last.index + 1] > self._breaks[first.index + 1]:
            return WIDTH + 1
        return self._edges[last.index + 1] - self._edges[first.index] - first.spaced

    @property
    def room(self) -> int:
        """How much more the line can take, after a space."""
        if self._next_depth is None:
            return WIDTH - self._column - 1
        return WIDTH - len(INDENT) * self._next_depth

    def write(self, first: Atom, last: Atom, depth: int) -> None:
        """Write atoms. `depth` indents any new line that a comment or a placeholder forces."""
        for atom in self._atoms[first.index : last.index + 1]:
            if atom.starts_line and self._next_depth is None:
                self.new_line(depth)
            self._follow_jinja(atom)
            if self._next_depth is not None and not atom.stays_on_line:
                self._start_line(atom, self._next_depth)
            elif atom.spaced or atom.comments[-1]:
                self._add(" ")
            self._add(" ".join([*atom.comments[-1], atom.text]))
            self._next_depth = None

    def _follow_jinja(self, atom: Atom) -> None:
        """Put `{% else %}` and `{% endif %}` under their `{% if %}`."""
        if not (tag := _JINJA_BLOCK.fullmatch(atom.text)):
            return
        if tag[1]:
            self._jinja_depths.append(self.depth)
        elif self._jinja_depths:
            depth = self._jinja_depths.pop() if tag[2] else self._jinja_depths[-1]
            self._next_depth = depth if atom.starts_line else self._next_depth

    def _start_line(self, atom: Atom, depth: int) -> None:
        if atom.started_line:
            self._text += (f" {comment}" for comment in atom.comments[0])
        lines = atom.comments[1:-1]
        if self._next_blank and all(lines):
            lines = [[], *lines]
        elif self._next_blank is False and not any(lines):
            lines = []
        while lines and not lines[-1] and not atom.text:  # The file ends in one line break.
            lines = lines[:-1]
        # A comment indented more than the next line, such as a commented-out column, stays so.
        stays_deeper = atom.is_outdented and self._depth > depth
        indent = INDENT * max(depth + stays_deeper, self._next_comment_depth)
        self._text += (f"\n{indent}{' '.join(line)}" if line else "\n" for line in lines)
        self._add(f"\n{INDENT * depth}")
        self._depth = depth

    def _add(self, text: str) -> None:
        self._text.append(text)
        _, line_break, last_line = text.rpartition("\n")
        self._column = len(last_line) + (0 if line_break else self._column)


def _width(atom: Atom) -> int:
    text = " ".join([*atom.comments[-1], atom.text])
    return WIDTH + 1 if "\n" in text else len(text)
