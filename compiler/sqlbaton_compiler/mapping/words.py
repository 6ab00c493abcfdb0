"""Finds where a run of words from one text occurs in others, ignoring white space."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

# Semicolons are added and dropped on the way to a job, so they count as white space.
SQL_WORD = re.compile(r"(\w+|[^\s;])")
# To find SQL in JavaScript or YAML, quotes and escapes count as white space too.
LOOSE_WORD = re.compile(r"""\\[nrt]|(\w+|[^\s;\\"'`])""")

MIN_MATCH_WORDS = 3  # A shorter run is likely to match by chance.

_GAP, _UNKNOWN = "\0", "\1"  # Between two texts, and for a word that is in none of them.
_LETTERS = 0x110000 - 2
_MAX_COPIES = 1000


class Words:
    """A text, and where each of its words starts and ends."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self.text = text
        self.spans = [found.span() for found in pattern.finditer(text) if found[1]]

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: int) -> str:
        return self.text[slice(*self.spans[index])]

    def index_at(self, offset: int) -> int:
        """Return the word at an offset, or else the one before it, or else the first."""
        return max(0, bisect_right(self.spans, offset, key=lambda span: span[0]) - 1)

    def has_break_before(self, index: int) -> bool:
        """Say whether a statement starts at this word, or the text ends here."""
        if index in (0, len(self)):
            return True
        return ";" in self.text[self.spans[index - 1][1] : self.spans[index][0]]


class Copy(NamedTuple):
    """A place where a run occurs: which text, and the index of the run's first word in it."""

    text: int
    first: int


class Run(NamedTuple):
    """Consecutive words of the sought text, and their copies in the others."""

    first: int
    length: int
    copies: list[Copy]
    repeats: int = 0  # How often the same words came earlier in the sought text.


class Corpus:
    """Texts to search. Each distinct word is encoded as one character, so `str.find` can search."""

    def __init__(self, texts: Sequence[Words]) -> None:
        self.texts = texts
        self._letters: dict[str, str] = {}
        encoded = ["".join(self._letter(each[at]) for at in range(len(each))) for each in texts]
        self._encoded = _GAP.join(encoded)
        self._starts = [0, *accumulate(len(each) + 1 for each in encoded)]

    def encode(self, words: Words) -> str:
        return "".join(self._letters.get(words[at], _UNKNOWN) for at in range(len(words)))

    def run_through(self, sought: str, index: int) -> Run:
        """Return the longest run of `sought` that includes `index` and occurs in the corpus."""
        if sought[index] == _UNKNOWN:
            return Run(index, 0, [])
        left = self._extend_left(sought, index, index + 1)
        right = self._extend_right(sought, index, index + 1)
        first, stop = max(
            (left, self._extend_right(sought, left, index + 1)),
            (self._extend_left(sought, index, right), right),
            key=lambda span: span[1] - span[0],
        )
        run = sought[first:stop]
        copies = list(islice(self._copies(run), _MAX_COPIES))
        return Run(first, len(run), copies, sought.count(run, 0, first))

    def _letter(self, word: str) -> str:
        return self._letters.setdefault(word, chr(2 + len(self._letters) % _LETTERS))

    def _extend_left(self, sought: str, first: int, stop: int) -> int:
        return bisect_left(range(first), True, key=lambda at: sought[at:stop] in self._encoded)

    def _extend_right(self, sought: str, first: int, stop: int) -> int:
        later = range(stop + 1, len(sought) + 1)
        return stop + bisect_left(later, True, key=lambda at: sought[first:at] not in self._encoded)

    def _copies(self, run: str) -> Iterator[Copy]:
        at = -1
        while (at := self._encoded.find(run, at + 1)) >= 0:
            text = bisect_right(self._starts, at) - 1
            yield Copy(text, at - self._starts[text])
