"""Splits a reply into thought, answer and tool call blocks, the layout that Responses and Messages share."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal

from thinkstrict.engine.protocol.events import Answer, Done, Logprob, Thought
from thinkstrict.errors import RequestError
from thinkstrict.prompt.calls import CallArguments, CallStart
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.fields.options import SharedFields

BlockKind = Literal["thought", "answer", "call"]
Step = Literal["open", "grow", "close"]


@dataclass
class Block:
    index: int
    kind: BlockKind
    text: str = ""  # for a tool call, its arguments
    call_id: str = ""
    name: str = ""
    new_logprobs: Sequence[Logprob] = ()  # in a stream, those of the text that was last added
    cut: bool = False  # cut short by max_tokens


def refuse_choices(body: SharedFields) -> None:
    if body.n > 1:
        raise RequestError("a reply on this route has one choice; for n, use /v1/chat/completions", "n")


def blocks_of(reply: Reply) -> list[Block]:
    """The blocks of a finished reply. A reply without tool calls always has an answer block, even an empty one."""
    choice = reply.choices[0]
    said = choice.said
    blocks = [Block(0, "thought", said.thought)] if said.has_thought else []
    if said.answer or not said.calls:
        blocks.append(Block(len(blocks), "answer", said.answer))
    for call in said.calls:
        blocks.append(Block(len(blocks), "call", call.arguments, call.id, call.name))
    blocks[-1].cut = choice.finish_reason == "length"
    return blocks


async def steps(reply: Reply) -> AsyncIterator[tuple[Step, Block, str]]:
    """Streams the same blocks. Each opens, grows and closes before the next, and a step has the text that it adds."""
    block: Block | None = None
    reported = 0
    async for _, piece in reply.pieces():
        index = block.index + 1 if block else 0
        match piece:
            case Thought(text):
                following = Block(index, "thought")
            case Answer(text) if text:
                following = Block(index, "answer")
            case CallStart(_, id, name):
                following, text = Block(index, "call", "", id, name), ""
            case CallArguments(_, text) if block:
                following = block
            case Done() if not block or block.kind == "thought":
                following, text = Block(index, "answer"), ""
            case _:
                continue
        if not block or (block.kind, block.call_id) != (following.kind, following.call_id):
            if block:
                yield "close", block, ""
            block = following
            yield "open", block, ""
        if text:
            block.text += text
            if block.kind == "answer":
                block.new_logprobs = reply.choices[0].said.logprobs[reported:]
                reported += len(block.new_logprobs)
            yield "grow", block, text
    if block:
        block.cut = reply.choices[0].finish_reason == "length"
        yield "close", block, ""
