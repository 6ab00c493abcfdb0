"""Finds places in a text by line, quickly even if the text has thousands of errors."""

import re
from bisect import bisect_right
from itertools import accumulate

_SEARCH_BUDGET = 100_000_000  # Characters, for all the searches in one text.


class Lines:
    """The lines of a text. They count from 1."""

    def __init__(self, text: str) -> None:
        self._text = text
        lengths = (len(line) + 1 for line in text.removesuffix("\n").split("\n"))
        self._starts = [0, *accumulate(lengths)]  # The last is past the end of the text.
        self._budget = _SEARCH_BUDGET

    def __len__(self) -> int:
        return len(self._starts) - 1

    def start_of(self, line: int) -> int:
        return self._starts[min(line, len(self)) - 1]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def text_of(self, line: int, most_characters: int) -> str:
        start = self._starts[line - 1]
        return self._text[start : min(self._starts[line] - 1, start + most_characters)]

    def find(self, word: str, line: int) -> int | None:
        """Return the first line from `line` on that has a word, until the budget is spent."""
        if line > len(self) or self._budget <= 0:
            return None
        start = self.start_of(line)
        # With the word first, the pattern is searched for as fast as plain text.
        escaped = re.escape(word)
        found = re.compile(rf"{escaped}(?<!\w{escaped})(?!\w)").search(self._text, start)
        self._budget -= (found.end() if found else len(self._text)) - start
        return self.line_at(found.start()) if found else None
