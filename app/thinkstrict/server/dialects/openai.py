"""The parts of a reply that OpenAI's routes share: the head, usage, and stream framing."""

from collections.abc import AsyncIterator, Callable, Iterable

from sse_starlette import ServerSentEvent
from typing_extensions import TypedDict

from thinkstrict.engine.protocol.events import Done, Logprob
from thinkstrict.errors import RequestError
from thinkstrict.runtime.choice import Choice, Piece
from thinkstrict.runtime.reply import Reply
from thinkstrict.runtime.report import ChoiceReport
from thinkstrict.server.dialects.extras import Extras, extras
from thinkstrict.server.errors import openai_error
from thinkstrict.server.fields.body import Part
from thinkstrict.server.respond import Json, event


class TokenLogprob(TypedDict):
    token: str
    logprob: float
    bytes: list[int]


class ChosenLogprob(TokenLogprob):
    top_logprobs: list[TokenLogprob]


def chosen_logprobs(logprobs: Iterable[Logprob]) -> list[ChosenLogprob]:
    def entry(each: Logprob) -> TokenLogprob:
        return {"token": each.piece.decode(errors="replace"), "logprob": each.logprob, "bytes": list(each.piece)}

    return [{**entry(each), "top_logprobs": list(map(entry, each.alternatives))} for each in logprobs]


class StreamOptions(Part):
    include_usage: bool = False


class Head(TypedDict):
    id: str
    object: str
    created: int
    model: str


class ThoughtFields(TypedDict, total=False):
    reasoning_content: str
    reasoning: str


class OwnReport(TypedDict, total=False):
    thinkstrict: ChoiceReport


class PromptDetails(TypedDict):
    cached_tokens: int


class CompletionDetails(TypedDict):
    reasoning_tokens: int


class TokenCounts(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails
    completion_tokens_details: CompletionDetails


class InputDetails(PromptDetails):
    cache_write_tokens: int


class ResponseUsage(TypedDict):
    input_tokens: int
    input_tokens_details: InputDetails
    output_tokens: int
    output_tokens_details: CompletionDetails
    total_tokens: int


class Totals(Extras):
    usage: TokenCounts


def head(reply: Reply, kind: str) -> Head:
    return {"id": reply.id, "object": kind, "created": reply.created, "model": reply.model}


def thought_fields(text: str, *, is_shown: bool = True) -> ThoughtFields:
    """Clients look for the thought under either name."""
    return {"reasoning_content": text, "reasoning": text} if is_shown else {}


def own_report(reply: Reply, choice: Choice) -> OwnReport:
    """The reply's own report has only the first choice's fields."""
    return {"thinkstrict": report} if len(reply.choices) > 1 and (report := choice.report()) else {}


def totals(reply: Reply) -> Totals:
    usage = reply.usage
    written = usage.thought_tokens + usage.answer_tokens
    counts: TokenCounts = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": written,
        "total_tokens": usage.prompt_tokens + written,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.thought_tokens},
    }
    return {"usage": counts, **extras(reply)}


def response_usage(reply: Reply) -> ResponseUsage:
    """The same counts, by the names that Responses and decisions give them."""
    usage = reply.usage
    written = usage.thought_tokens + usage.answer_tokens
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": usage.thought_tokens},
        "total_tokens": usage.prompt_tokens + written,
    }


async def chunks(
    reply: Reply, kind: str, options: StreamOptions, opening: Iterable[Json], write: Callable[[Choice, Piece], Json]
) -> AsyncIterator[Json]:
    """The totals go on the last chunk. With `include_usage`, it is an extra one without choices."""

    def chunk(index: int, choice: Json) -> Json:
        return {**head(reply, kind), "choices": [{"index": index, "finish_reason": None, **choice}]}

    for index, choice in enumerate(opening):
        yield chunk(index, choice)
    running = len(reply.choices)
    async for index, piece in reply.pieces():
        running -= isinstance(piece, Done)
        last = not running and not options.include_usage
        own = own_report(reply, reply.choices[index]) if isinstance(piece, Done) else {}
        written = chunk(index, {**write(reply.choices[index], piece), **own})
        yield {**written, **totals(reply)} if last else written
    if options.include_usage:
        yield {**head(reply, kind), "choices": [], **totals(reply)}


async def events(chunks: AsyncIterator[Json]) -> AsyncIterator[ServerSentEvent]:
    try:
        async for chunk in chunks:
            yield event(chunk)
    except RequestError as error:
        yield event(openai_error(error))
    yield ServerSentEvent("[DONE]", sep="\n")
