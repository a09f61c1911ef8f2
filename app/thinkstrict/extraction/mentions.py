"""Tells whether a text speaks of a field, by the words of the field's name."""

import re

from thinkstrict.ranking import words

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHORTEST, _STEM = 4, 5  # letters. A shorter word, such as "has" or "of", is in every text


def spaced(name: str) -> str:
    return _CAMEL_HUMP.sub(" ", name).replace("_", " ")


def stems(name: str) -> set[str]:
    """The starts of its words. Short words count only if it has no other."""
    every = words(spaced(name))
    return {word[:_STEM] for word in [each for each in every if len(each) >= _SHORTEST] or every}


def folded(text: str) -> str:
    return " ".join(words(text))


def mentions(name: str, folded_text: str) -> int:
    """How many of the name's words the text has, in any form or compound."""
    return sum(stem in folded_text for stem in stems(name))
