"""Joins a prefill to what the model writes next, and passes it through the grammar."""

from grammars import Grammar
from grammars.cursor import WHITESPACE
from grammars.json_values import JsonValues
from thinkstrict.engine.protocol.events import JobError
from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.engine.worker.decoding.notation import Notation
from thinkstrict.engine.worker.decoding.output import Output
from thinkstrict.engine.worker.decoding.sampling import keep_only
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.decoding.translation import Translation
from thinkstrict.engine.worker.llama.errors import LlamaError
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.tokens import Logits

_SHOWN_BYTES = 24


def heal(vocabulary: Vocabulary, prefill: str, markup: frozenset[int] = frozenset()) -> tuple[list[int], bytes]:
    """Token healing: the prefill's tokens but the last, and the last one's bytes, which the next token must start with.

    That token is generated again, since a model that has only seen `":` as one token is lost after a lone `"`.
    """
    tokens = vocabulary.encode_markup(prefill) if markup else []
    if not markup or not vocabulary.specials_in([prefill]) <= markup:
        tokens = vocabulary.encode_text(prefill)
    if not tokens or vocabulary.ragged[tokens[-1]] or not prefill.encode().endswith(vocabulary.pieces[tokens[-1]]):
        return tokens, b""
    return tokens[:-1], vocabulary.pieces[tokens[-1]]


def require_prefix(vocabulary: Vocabulary, logits: Logits, owed: bytes) -> None:
    if owed:
        keep_only(logits, vocabulary.starting_with(owed))


def first_state(
    vocabulary: Vocabulary, grammar: Grammar, format: AnswerFormat, prefill: bytes, owed: bytes
) -> tuple[DecodingState, bool]:
    """The state before `owed`, the prefill's last token, and True. Or else after the whole prefill, and False.

    That is where nothing can follow the prefill, or its last token has spare whitespace.
    """
    try:
        matcher = Matcher.load(vocabulary, grammar.gbnf)
    except LlamaError as error:
        raise JobError("grammar", str(error)) from None
    healed = DecodingState(vocabulary, matcher, JsonValues(grammar, format.json_at), Output(len(prefill)))
    state = healed.fork()
    _pass_prefill(state, prefill)
    if owed and state.matcher.next_bytes():
        _pass_prefill(healed, prefill[: -len(owed)])
        state = healed if healed.matcher.clone().feed(owed) == len(owed) else state
    if (calls := format.calls) and calls.parameters:
        notation = Notation(calls.parameters, calls.heads, frozenset(each.encode() for each in vocabulary.specials))
        state.translation = Translation(vocabulary, notation, state.matcher)
    state.set_origin()
    return state, state is healed


def _pass_prefill(state: DecodingState, prefill: bytes) -> None:
    """Moves the state past the prefill, or says where the grammar can't follow it."""
    at = 0
    while at < len(prefill):
        taken = state.matcher.feed(prefill[at:])
        state.read(prefill[at : at + taken])
        at += taken
        if at < len(prefill) and not _is_spare_whitespace(state, prefill[at]):
            before = prefill[:at].decode(errors="ignore")
            raise _refusal(
                prefill,
                len(before),
                f"it has {prefill.decode()[len(before)]!r}, where {_expected(state.matcher)} was expected",
            )
        state.read(prefill[at : at + 1])
        at += 1
    if key := state.repeated_key:
        raise _refusal(prefill, len(prefill[: key.start].decode()), f"the key {key.text.decode()} is repeated")


def _is_spare_whitespace(state: DecodingState, byte: int) -> bool:
    """The grammar bounds whitespace in JSON so that a model can't run away in it. A prefill may have any amount."""
    cursor = state.cursor
    if byte not in WHITESPACE or not cursor:
        return byte in WHITESPACE and state.values.has_answered
    return not cursor.in_string and (not state.text or state.text[-1] in WHITESPACE or state.matcher.can_end())


def _refusal(prefill: bytes, offset: int, cause: str) -> JobError:
    around = _around(prefill.decode(), offset)
    return JobError("prefill", f"the constraint can't continue the prefill: at offset {offset} {cause}: {around}")


def _around(text: str, offset: int) -> str:
    """The text near an offset, on one line and with a mark before that character, as in `{"age": ▶x}`."""
    start, end = max(0, offset - _SHOWN_BYTES), offset + _SHOWN_BYTES
    shown = f"{text[start:offset]}▶{text[offset:end]}"
    escaped = "".join(each if each.isprintable() else repr(each)[1:-1] for each in shown)
    return "…" * (start > 0) + escaped + "…" * (end < len(text))


def _expected(matcher: Matcher) -> str:
    options = matcher.next_bytes()
    if len(options) == 1 and not matcher.can_end():
        text = b""
        while len(options) == 1 and len(text) < _SHOWN_BYTES and not matcher.can_end():
            text += options
            matcher.feed(options)
            options = matcher.next_bytes()
        return repr(text.decode(errors="ignore"))
    plain = bytes(byte for byte in options if byte < 128).decode()
    names = [f"one of {plain[:_SHOWN_BYTES]!r}{'…' * (len(plain) > _SHOWN_BYTES)}"] if plain else []
    names += ["a character outside ASCII"] * (len(plain) < len(options)) + ["the end"] * matcher.can_end()
    return " or ".join(names)
