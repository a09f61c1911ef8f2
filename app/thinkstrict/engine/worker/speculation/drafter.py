"""Holds one job's draft until the next pass verifies it, and counts the tokens that were sent and accepted."""

from thinkstrict.engine.worker.llama.matcher import Position
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.acceptance import AcceptanceRates
from thinkstrict.engine.worker.speculation.prompt_lookup import PromptLookup
from thinkstrict.engine.worker.speculation.proposals import Guess, write_draft


class Drafter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._lookup = PromptLookup(vocabulary)
        self._passes_since_accepted = 0
        self._unchanged = 0  # how many of the leading tokens in `_lookup` are still current
        self.guesses: list[Guess] = []
        self.forced: list[int] = []  # the places among them whose tokens are forced, and need no logits
        self.passes = self.sent = self.kept = 0

    def write(
        self,
        tokens: list[int],
        computed_tokens: int,
        position: tuple[Position, bytes] | None,
        trial: list[Guess],
        *,
        most: int,
        rest: int,
    ) -> None:
        """Drafts up to `most` tokens to follow `tokens`. `position` is as `OpenAnswer.position` gives it.

        What the last `trial` answer went on with is taken, if there is any. In free text, drafting backs off for `rest`
        steps after a step in which nothing was accepted.
        """
        self._unchanged = min(self._unchanged, computed_tokens)
        if position is None and self._passes_since_accepted % (rest + 1):
            self.guesses = []
            return
        self._lookup.follow(tokens, self._unchanged)
        self._unchanged = len(tokens)
        self.guesses = (trial or write_draft(self._lookup, position, self._vocabulary))[: max(0, most)]

    def forget(self) -> None:
        self.guesses, self.forced = [], []

    def ran(self, added: int) -> int:
        """Records a pass with `added` extra tokens, and returns how many were drafted. The rest were padding."""
        sent = min(added, len(self.guesses))
        self.passes += 1
        self._passes_since_accepted += 1
        self.sent += sent
        return sent

    def was_right(self, place: int, written: list[int], acceptance: AcceptanceRates) -> bool:
        """Whether the token drafted at `place` is exactly what was then written. Updates its acceptance rate."""
        if place == len(self.guesses):
            return False
        guess = self.guesses[place]
        acceptance.learn(guess.kind, kept=written[:1] == [guess.token])
        return written == [guess.token]

    def keep(self) -> None:
        self.kept += 1
        self._passes_since_accepted = 0
