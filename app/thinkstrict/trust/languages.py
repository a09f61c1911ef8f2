"""Tells which languages each passage of the sources is in, so that English "due" is not taken for Italian two."""

import functools
import re
from bisect import bisect_right

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from thinkstrict.trust.sources import Sources

# In log-likelihood. A short text could be in several languages, and all that are this near the best count. But its few
# words are more often English than a model of letters thinks, so another language must lead that.
_NEAR, _LEAD_OF_SOURCE, _LEAD_OF_PARAGRAPH = 6.0, 4.0, 8.0
_SAMPLE = 2000  # characters
_PARAGRAPH = re.compile(r"\S(?:[^\n]|\n(?![ \t\r]*\n))*")
_LETTER = re.compile(r"[^\W\d_]")
_CLDR_NAMES = {"tl": "fil", "wuu": "zh", "arz": "ar", "ary": "ar"}


class Languages:
    """A paragraph is in its own languages, and in those of its whole source."""

    def __init__(self, sources: Sources) -> None:
        self._starts: list[int] = []
        self._languages: list[frozenset[str]] = []
        for source, (start, _) in sources:
            whole = _likely(source.text, _LEAD_OF_SOURCE)
            for paragraph in _PARAGRAPH.finditer(source.text):
                self._starts.append(start + paragraph.start())
                self._languages.append(whole | _likely(paragraph[0], _LEAD_OF_PARAGRAPH))
        self.all = frozenset[str]().union(*self._languages)

    def at(self, offset: int) -> frozenset[str]:
        return self._languages[max(0, bisect_right(self._starts, offset) - 1)]


@functools.cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _likely(text: str, lead: float) -> frozenset[str]:
    middle = max(0, (len(text) - _SAMPLE) // 2)
    if not _LETTER.search(sample := text[middle : middle + _SAMPLE].lower()):
        return frozenset()
    scores: dict[str, float] = dict(_identifier().rank(sample))
    least, english = max(scores.values()) - _NEAR, scores["en"]
    near = (name for name, score in scores.items() if score >= least and (name == "en" or score >= english + lead))
    return frozenset(_CLDR_NAMES.get(name, name) for name in near) or frozenset(["en"])
