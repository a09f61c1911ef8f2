"""Keeps one job's draft from the pass that it was written after to the pass that verifies it."""

from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.acceptance import AcceptanceRates
from thinkstrict.engine.worker.speculation.prompt_lookup import PromptLookup
from thinkstrict.engine.worker.speculation.proposals import Guess, write_draft


class Drafter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._lookup = PromptLookup(vocabulary)
        self._barren = 0  # passes since one kept a drafted token
        self._unchanged = 0  # tokens that `_lookup` has as they still are
        self.guesses: list[Guess] = []
        self.passes = self.sent = self.kept = 0

    def write(self, tokens: list[int], computed_tokens: int, position: Matcher | None, *, most: int, rest: int) -> None:
        """Guesses what follows `tokens`. Free text is left alone for `rest` steps after a step that kept nothing."""
        self._unchanged = min(self._unchanged, computed_tokens)
        if position is None and self._barren % (rest + 1):
            self.guesses = []
            return
        self._lookup.follow(tokens, self._unchanged)
        self._unchanged = len(tokens)
        self.guesses = write_draft(self._lookup, position, self._vocabulary)[: max(0, most)]

    def ran(self, added: int) -> int:
        """Notes a pass with this many added tokens, and returns how many were drafted. Any more were padding."""
        sent = min(added, len(self.guesses))
        self.passes += 1
        self._barren += 1
        self.sent += sent
        return sent

    def was_right(self, place: int, written: list[int], acceptance: AcceptanceRates) -> bool:
        """Whether the guess at this place is all that was then written."""
        if place == len(self.guesses):
            return False
        guess = self.guesses[place]
        acceptance.learn(guess.kind, kept=written[:1] == [guess.token])
        return written == [guess.token]

    def keep(self) -> None:
        self.kept += 1
        self._barren = 0
