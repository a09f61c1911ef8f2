"""Joins the chunks of a streamed chat completion into a reply."""

from typing import Any

import pydantic_core

from thinkstrict.client.transport import Json
from thinkstrict.replies import Call, Part, Reply, Trial, Usage, known


class Collector:
    def __init__(self) -> None:
        self._thought: list[str] = []
        self._text: list[str] = []
        self._calls: list[Json] = []
        self._finish_reason: Any = None
        self._last: Json = {}

    def add(self, chunk: Json) -> Part[Any]:
        """Returns the text that this chunk adds."""
        self._last = chunk
        choice = chunk["choices"][0]
        delta, self._finish_reason = choice["delta"], choice["finish_reason"]
        self._thought.append(delta.get("reasoning_content", ""))
        self._text.append(delta.get("content", ""))
        for call in delta.get("tool_calls", ()):
            if "id" in call:
                self._calls.append({"id": call["id"], **call["function"]})
            else:
                self._calls[call["index"]]["arguments"] += call["function"]["arguments"]
        return Part(
            self._thought[-1],
            self._text[-1],
            trial=Trial(**known(Trial, choice["trial"])) if "trial" in choice else None,
        )

    def reply(self) -> Reply[None]:
        """What has come so far. Usage and the report are in the last chunk."""
        report = self._last.get("thinkstrict")
        return Reply(
            value=None,
            thought="".join(self._thought),
            text="".join(self._text),
            calls=tuple(map(self._call, self._calls)),
            notes=tuple(report["notes"]) if report else (),
            overruled=tuple(report["overruled"]) if report else (),
            usage=_usage(self._last["usage"], self._last["timings"]) if report else Usage(),
            finish_reason=self._finish_reason,
            model=self._last.get("model", ""),
            report=report,
        )

    def _call(self, call: Json) -> Call:
        arguments = pydantic_core.from_json(
            call["arguments"] or "{}", allow_partial=self._finish_reason != "tool_calls"
        )
        return Call(call["id"], call["name"], arguments, call["arguments"])


def _usage(counts: Json, timings: Json) -> Usage:
    thought = counts["completion_tokens_details"]["reasoning_tokens"]
    return Usage(
        prompt_tokens=counts["prompt_tokens"],
        cached_tokens=counts["prompt_tokens_details"]["cached_tokens"],
        thought_tokens=thought,
        answer_tokens=counts["completion_tokens"] - thought,
        tokens_per_second=timings["predicted_per_second"],
    )
