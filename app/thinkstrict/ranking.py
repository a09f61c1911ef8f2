"""Ranks texts by how well they match a query, with BM25, in any language and script."""

import functools
import logging
import unicodedata
from collections.abc import Iterable

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_WORD = regex.compile(rf"(?V1){_UNSPACED}+|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+")
_ACCENT = regex.compile("[\u0300-\u036f]")


class Ranking:
    def __init__(self, texts: Iterable[str]) -> None:
        import bm25s  # slow to import

        logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it sets DEBUG, which would fill a program's log
        corpus = [terms(each) or [""] for each in texts]
        self._count, self._index = len(corpus), bm25s.BM25()
        if corpus:
            self._index.index(corpus, show_progress=False)

    def scores(self, query: str) -> list[float]:
        """One for each text. It is 0 where the two have no term in common."""
        wanted = list(dict.fromkeys(terms(query)))
        return list(self._index.get_scores(wanted).tolist()) if wanted and self._count else [0.0] * self._count


def words(text: str) -> list[str]:
    """Without case and accents. In a script that has no spaces, a whole run of letters is one word."""
    return _WORD.findall(unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))))


def terms(text: str) -> list[str]:
    """Character n-grams, which match a word's other forms and its compounds with no stemmer for its language."""
    return [gram for word in words(text) for gram in _grams(word)]


@functools.lru_cache(maxsize=50_000)
def _grams(word: str) -> tuple[str, ...]:
    text, size = (word, 2) if regex.match(_UNSPACED, word) else (f" {word} ", 4)
    return tuple(text[at : at + size] for at in range(max(1, len(text) - size + 1)))
