"""Locates SQL that JavaScript or Jinja assembled, by searching the files for its words."""

from collections.abc import Mapping
from functools import lru_cache

from sqlbaton_compiler.mapping.passages import Span
from sqlbaton_compiler.mapping.words import LOOSE_WORD, MIN_MATCH_WORDS, Corpus, Run, Words
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS

_MAX_STEPS_BACK = 200


def search(sql: str, offset: int, files: Mapping[str, str], after: int) -> Span | None:
    """Find `sql[offset]` in the files. Among equal matches, prefer the first file, from `after` on.

    Text that no file contains maps to just after the last words that a file does contain, which is
    usually the placeholder that wrote the text.
    """
    names, corpus = list(files), _corpus(tuple(files.values()))
    words = Words(sql, LOOSE_WORD)
    if not words:
        return None
    index = words.index_at(offset)
    if offset >= words.spans[index][1] and index + 1 < len(words):
        index += 1  # The offset is at a quote, which belongs to the next word.
    sought = corpus.encode(words)

    def copy_of(run: Run, word: int) -> tuple[str, Words, int]:
        def is_early(text: int, first: int) -> bool:
            return text > 0 or corpus.texts[text].spans[first][0] < after

        copies = sorted(run.copies, key=lambda copy: is_early(*copy))
        text, first = copies[run.repeats % len(copies)] if run.length > 1 else copies[0]
        return names[text], corpus.texts[text], first + word - run.first

    def at_word(run: Run) -> Span:
        file, source, word = copy_of(run, index)
        start = source.spans[word][0] + max(0, offset - words.spans[index][0])
        is_exact = run.length == len(words) and len(run.copies) == 1
        return Span(file, start, start + 1, is_exact)

    own = corpus.run_through(sought, index)
    is_name = words[index].isidentifier() and words[index].upper() not in RESERVED_WORDS
    if own.length >= min(MIN_MATCH_WORDS, len(words)) or (own.length and is_name):
        return at_word(own)
    for earlier in range(index - 1, max(-1, index - _MAX_STEPS_BACK), -1):
        run = corpus.run_through(sought, earlier)
        if run.length >= MIN_MATCH_WORDS or (run.length and run.first == 0):
            file, source, word = copy_of(run, earlier)
            start, end = source.spans[min(word + 1, len(source) - 1)]
            return Span(file, start, end, is_exact=False)
    return None


@lru_cache(maxsize=4)  # One file may define thousands of actions.
def _corpus(texts: tuple[str, ...]) -> Corpus:
    return Corpus([Words(text, LOOSE_WORD) for text in texts])
