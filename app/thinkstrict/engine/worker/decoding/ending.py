"""Where a constrained answer ends: at its closing tag, in mid-word, or among calls."""

from collections.abc import Set

import numpy as np

from grammars.cursor import WHITESPACE
from thinkstrict.engine.protocol.format import AnswerFormat, Calls
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.llama.matcher import FREE_TEXT_BYTES
from thinkstrict.engine.worker.tokens import Logits


def before_closing_tag(state: DecodingState, tag: str, prefill_length: int, added: int) -> DecodingState | None:
    """If the last `added` bytes finish the tag after a whole answer: the state without the tag's text."""
    close = tag.encode()
    at = state.text.find(close, max(prefill_length, len(state.text) - added - len(close) + 1)) if close else -1
    if at < 0 or not (before := state.at(at)).matcher.can_end():
        return None
    before.tokens, before.ends = state.tokens, state.ends
    return before


def may_be_mid_word(state: DecodingState, format: AnswerFormat) -> bool:
    """No pass is spent on the end of a whole answer, unless the grammar may have cut it off, as 250 to 25."""
    return format.kind in ("json", "choice", "regex") and not state.values.calls and state.text[-1:].isalnum()


def is_done_calling(state: DecodingState) -> bool:
    """Whether only another call could follow. A model that wants to chat there must not be pushed into one."""
    return bool(state.values.calls) and len(set(state.matcher.next_bytes()) - set(WHITESPACE)) <= 1


def finish_trigger(state: DecodingState, calls: Calls) -> bytes:
    """The last byte of a trigger that lacks only that, as `<tool_call` does. The text may not end there."""
    triggers = (each.encode() for each in calls.triggers)
    return next((each[-1:] for each in triggers if len(each) > 4 and state.text.endswith(each[:-1])), b"")


def keep_going(state: DecodingState, logits: Logits, refused: int, ends: Set[int]) -> None:
    """In free text, a refused token does not mean the end. Its legal start, if it has one, takes the end's logit."""
    if len(state.matcher.next_bytes()) < FREE_TEXT_BYTES:
        return
    piece = state.vocabulary.pieces[refused]
    for token in state.vocabulary.spell(piece[: state.matcher.clone().feed(piece)])[:1]:
        logits[token] = max(logits[token], logits[list(ends)].max())
    logits[list(ends)] = -np.inf
