"""The two objects that every dialect adds to its reply: llama-server's `timings`, and our `thinkstrict` report."""

from typing_extensions import TypedDict

from thinkstrict.runtime.reply import Reply
from thinkstrict.runtime.report import Report


class Timings(TypedDict):
    """As in llama-server, where "predicted" means generated. `passes` is ours, and counts forward passes."""

    cache_n: int
    prompt_n: int
    prompt_ms: float
    prompt_per_token_ms: float
    prompt_per_second: float
    predicted_n: int
    predicted_ms: float
    predicted_per_token_ms: float
    predicted_per_second: float
    passes: int
    draft_n: int
    draft_n_accepted: int


class Extras(TypedDict):
    timings: Timings
    thinkstrict: Report


def extras(reply: Reply) -> Extras:
    usage = reply.usage
    read, written = usage.prompt_tokens - usage.cached_tokens, usage.thought_tokens + usage.answer_tokens
    timings: Timings = {
        "cache_n": usage.cached_tokens,
        "prompt_n": read,
        "prompt_ms": round(1000 * usage.prompt_seconds, 3),
        "prompt_per_token_ms": _ratio(1000 * usage.prompt_seconds, read),
        "prompt_per_second": _ratio(read, usage.prompt_seconds),
        "predicted_n": written,
        "predicted_ms": round(1000 * usage.reply_seconds, 3),
        "predicted_per_token_ms": _ratio(1000 * usage.reply_seconds, written),
        "predicted_per_second": _ratio(written, usage.reply_seconds),
        "passes": usage.passes,
        "draft_n": usage.drafted_tokens,
        "draft_n_accepted": usage.kept_tokens,
    }
    return {"timings": timings, "thinkstrict": reply.report()}


def _ratio(amount: float, per: float) -> float:
    return round(amount / per, 3) if per else 0.0
