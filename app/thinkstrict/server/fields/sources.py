"""Names the texts of a request that count as evidence. Past the dialects, nothing tells a source by its role."""

from collections.abc import Iterable, Mapping

from thinkstrict.prompt.ask import Message
from thinkstrict.trust.sources import Source

Place = int | str


def sources_of(sent: Iterable[tuple[Place, Message]], marked: Mapping[Place, bool] | None = None) -> tuple[Source, ...]:
    """Each message comes with its place in the request. What the model said is no source, unless it is `marked`.

    A turn begins with a user's message after an answer. So a tool's call and result are in the turn that asked.
    """
    turns: list[tuple[Place, Message, int]] = []
    turn, has_answered = 0, False
    for place, message in sent:
        is_source = (marked or {}).get(place, message.role != "assistant")
        if message.role == "assistant":
            has_answered = not message.calls
        elif message.role == "user" and is_source and has_answered:
            turn, has_answered = turn + 1, False
        if is_source and message.text:
            turns.append((place, message, turn))
    return tuple(
        Source(place, each.text, None if each.role == "system" else turn - own, each.locate)
        for place, each, own in turns
    )
