"""Arithmetic word problems: does thinking help, and does the grammar after it cost any accuracy?

Every arm has the same prompt, which shows the schema. The model thinks about each problem once. The other thinking
arms get that thought, whole or truncated, as a prefill, so they differ only in how they end and are cheap to run.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from grammars import compile_schema, find_fault
from scripts.benchmarks.harness.client import Json, Server
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import INTEGER, record
from scripts.benchmarks.quality.shares import share, sign_test
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.prompt.ask import Constraint
from thinkstrict.prompt.hints import describe

AT_ONCE, THOUGHT, FREE = "(a) constrained from the first token", "(b) thinks, then constrained", "(c) thinks, then free"
PHRASE = "\n\nTime to answer."
_SCHEMA = record(answer=INTEGER)
_ANSWER_TOKENS, _FREE_TOKENS = 32, 256
_NUMBER = r"(-?\d(?:[\d,]*\d)?(?:\.\d+)?)"
_WAYS_TO_ANSWER = (rf'"answer"\s*:\s*"?\$?{_NUMBER}', rf"\\boxed\{{[^\d}}-]*{_NUMBER}", _NUMBER)


def number_in(text: str) -> Decimal | None:
    """Finds the answer leniently: the last `answer` field, else the last boxed number, else the last number."""
    found = next(filter(None, (re.findall(way, text) for way in _WAYS_TO_ANSWER)), None)
    return Decimal(found[-1].replace(",", "")) if found else None


def solve(server: Server, words: Vocabulary, problem: Json, seed: int, budget: int) -> Iterator[Json]:
    prompt = describe(Constraint("json_schema", _SCHEMA)).around(problem["question"])
    held: Json = {"json_schema": _SCHEMA, "schema_in_prompt": False, "seed": seed, "max_tokens": _ANSWER_TOKENS}

    def marked(arm: str, reply: Json, given: int = 0) -> Json:
        return {
            "arm": arm,
            "answer": reply["content"],
            "valid": _is_valid(reply["content"]),
            "right": number_in(reply["content"]) == problem["answer"],
            "tokens": given + reply["usage"]["completion_tokens"],
        }

    def after(thought: str) -> Json:
        return {"content": f"<think>\n{thought}\n</think>\n\n"}

    room: Json = {"reasoning_budget_tokens": budget, "max_tokens": budget + _ANSWER_TOKENS}
    whole = server.ask(prompt, **held | room)
    thought, length = whole["reasoning_content"], whole["usage"]["completion_tokens_details"]["reasoning_tokens"]
    was_cut = whole["thinkstrict"]["thought_ended_by"] == "budget"
    yield marked(THOUGHT, whole) | {"cut": was_cut, "thought": thought}
    free = server.ask(prompt, begun=after(thought), seed=seed, max_tokens=_FREE_TOKENS)
    yield marked(FREE, free, length) | {"cut": was_cut}
    for cut in (budget, 2 * budget // 3, budget // 3):  # longest first, so that each is already in the KV cache
        if cut < length or was_cut:
            start = b"".join(words.pieces[token] for token in words.encode_text(thought)[:cut]).decode(errors="ignore")
            for arm, phrase in (("plain", ""), ("phrase", PHRASE)):
                yield marked(arm, server.ask(prompt, begun=after(start.rstrip() + phrase), **held)) | {"at": cut}
    yield marked(AT_ONCE, server.ask(prompt, think=False, **held)) | {"cut": False}


def _is_valid(answer: str) -> bool:
    try:
        json.loads(answer)
    except ValueError:
        return False
    return find_fault(compile_schema(_SCHEMA), answer.strip()) is None


def report(results: list[Json]) -> str:
    def arm(name: str, at: int | None = None) -> list[Json]:
        return [each for each in results if each["arm"] == name and each.get("at") == at]

    def marks(own: list[Json], key: str = "right") -> list[bool]:
        return [each[key] for each in own]

    arms = [
        [
            name,
            f"{sum(marks(own, 'valid')) / len(own):.0%}",
            share(marks(own)),
            round(sum(each["tokens"] for each in own) / len(own)),
            sum(marks(own, "cut")),
        ]
        for name in (AT_ONCE, THOUGHT, FREE)
        if (own := arm(name))
    ]
    closings = [
        [at, share(plain := marks(arm("plain", at))), share(led := marks(arm("phrase", at))), sign_test(plain, led)]
        for at in sorted({each["at"] for each in results if "at" in each})
    ]
    return "\n\n".join(
        [
            table(["", "valid", "right (95% interval)", "tokens a problem", "thoughts cut"], arms),
            "\n".join(
                f"From {name[:3]} to (b): {sign_test(marks(arm(name)), marks(arm(THOUGHT)))}."
                for name in (AT_ONCE, FREE)
            ),
            table(["thoughts cut at", "right", f"right after {PHRASE.strip()!r}", "the phrase"], closings),
        ]
    )
