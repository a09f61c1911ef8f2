"""Finds where the latest text has occurred before, in the prompt or in the reply."""

from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

#: The lengths of match, in bytes, that are told apart.
LENGTHS = (2, 4, 7, 12, 20, 32)
_REACH = 1 << 16  # bytes looked back


class PromptLookup:
    """Compares bytes and not tokens, since a word in the prompt has a space before it and in JSON has a quote."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._pieces = vocabulary.pieces
        self._ends: list[int] = [0]  # of each token in the text
        self.text = bytearray()

    def follow(self, tokens: list[int], unchanged: int) -> None:
        del self._ends[unchanged + 1 :]
        del self.text[self._ends[-1] :]
        for token in tokens[len(self._ends) - 1 :]:
            self.text += self._pieces[token]
            self._ends.append(len(self.text))

    def continuation(self, drafted: bytes, size: int) -> tuple[int, bytes]:
        """How long a match the text and `drafted` end in, and what followed it last time."""
        text = self.text
        recent = bytes(text[-LENGTHS[-1] :]) + drafted
        start, end = max(0, len(text) - _REACH), len(text) - 1
        matched = 0
        for length in LENGTHS:
            at = text.rfind(recent[-length:], start, end) if length <= len(recent) else -1
            if at < 0:
                break
            matched, end = length, at + length  # a longer match can't end later than this one
        return matched, bytes(text[end : end + size]) if matched else b""
