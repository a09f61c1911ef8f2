"""Compiles one schema, runs its labelled instances through the matcher, and records which came out wrong."""

import functools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from grammars.errors import GrammarError
from grammars.schema import compile_schema, find_value_fault
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_MOST_REORDERING_STEPS = 20_000


@dataclass
class Verdict:
    name: str
    refusal: str = ""
    has_residual: bool = False
    admitted: list[str] = field(default_factory=list)  # invalid instances that the grammar alone admits
    missed: list[tuple[str, str]] = field(default_factory=list)  # (reason, text) of valid ones that it rejects
    unchecked: list[str] = field(default_factory=list)  # those in `admitted` that also pass final validation
    compile_seconds: float = 0.0
    token_seconds: list[float] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        if self.refusal:
            return "refused"
        if self.admitted:
            return "admits invalid, with a residual" if self.has_residual else "admits invalid, silently"
        return "misses valid" if self.missed else "passes"


def written(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def judge_ours(case: dict[str, Any], vocabulary: Vocabulary) -> Verdict:
    verdict = Verdict(case["name"])
    started = time.process_time()
    try:
        grammar = compile_schema(case["schema"], extra_keys=True)
    except GrammarError as error:
        verdict.refusal = str(error)
        verdict.missed = [("refused", written(test["data"])) for test in case["tests"] if test["valid"]]
        return verdict
    finally:
        verdict.compile_seconds = time.process_time() - started
    verdict.has_residual = bool(grammar.residual)
    start = Matcher.load(vocabulary, grammar.gbnf)
    schema_json = grammar.checks[0].schema
    for test in case["tests"]:
        text = written(test["data"])
        tokens = vocabulary.encode_text(text) if _is_utf8(text) else []
        if _admits(start.clone(), tokens, verdict.token_seconds) == test["valid"]:
            continue
        if test["valid"]:
            verdict.missed.append((_why_missed(start, schema_json, test["data"]), text))
        else:
            verdict.admitted.append(text)
            verdict.unchecked += [] if find_value_fault(schema_json, text) else [text]
    return verdict


def _is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _admits(matcher: Matcher, tokens: list[int], seconds: list[float]) -> bool:
    for token in tokens:
        started = time.perf_counter()
        accepted = matcher.accept(token)
        seconds.append(time.perf_counter() - started)
        if not accepted:
            return False
    return matcher.can_end()


def _why_missed(start: Matcher, schema_json: str, data: Any) -> str:
    if fault := find_value_fault(schema_json, written(data)):
        return f"stricter `{fault.keyword}`"
    plain = json.loads(written(data), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    for reason, value in (("key order", data), ("a whole number with a point or an exponent", plain)):
        if admits_in_some_order(start, value):
            return reason
        if written(plain) == written(data):
            break
    return "no reason found"


def admits_in_some_order(start: Matcher, value: Any) -> bool:
    return any(end.can_end() for end in _Reorderer().after(start, value))


class _Reorderer:
    """Searches for an order of each object's keys that the grammar accepts."""

    def __init__(self) -> None:
        self._steps = 0

    def after(self, matcher: Matcher, value: Any) -> Iterator[Matcher]:
        if isinstance(value, dict | list) and value:
            opening = "{" if isinstance(value, dict) else "["
            keys = list(value) if isinstance(value, dict) else list(range(len(value)))
            return self._members(matcher, value, keys, opening)
        return self._fed(matcher, written(value))

    def _members(self, matcher: Matcher, value: Any, keys: list[Any], lead: str) -> Iterator[Matcher]:
        if not keys:
            yield from self._fed(matcher, "}" if isinstance(value, dict) else "]")
            return
        heads = {key: f"{lead}{written(key)}: " for key in keys} if isinstance(value, dict) else {keys[0]: lead}
        reached = {key: at for key, head in heads.items() for at in self._fed(matcher, head)}
        passed = {key: past for key, at in reached.items() if (past := next(self.after(at, value[key]), None))}

        def shut_out(key: Any) -> int:
            return sum(not any(self._fed(passed[key], f", {written(other)}: ")) for other in passed if other != key)

        for key in sorted(passed, key=shut_out):
            yield from self._members(passed[key], value, [other for other in keys if other != key], ", ")

    def _fed(self, matcher: Matcher, text: str) -> Iterator[Matcher]:
        self._steps += 1
        if self._steps < _MOST_REORDERING_STEPS:
            data, clone = text.encode(errors="replace"), matcher.clone()
            if clone.feed(data) == len(data):
                yield clone


@functools.cache
def _byte_tokenizer() -> Any:
    import llguidance

    return llguidance.LLTokenizer("byte")


def judge_llguidance(case: dict[str, Any], *, lenient: bool) -> Verdict:
    """llguidance has a matcher of its own, which is fed one byte at a time."""
    import llguidance

    verdict = Verdict(case["name"])
    started = time.process_time()
    options: Any = {"lenient": True, "coerce_one_of": True} if lenient else {}
    try:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(case["schema"]), overrides=options)
        start = llguidance.LLMatcher(_byte_tokenizer(), grammar, log_level=0)
        verdict.refusal = start.get_error()
    except ValueError as error:
        verdict.refusal = str(error)
    verdict.compile_seconds = time.process_time() - started
    for test in () if verdict.refusal else case["tests"]:
        text, matcher = written(test["data"]), start.deep_copy()
        admitted = matcher.consume_tokens(list(text.encode(errors="replace"))) and matcher.is_accepting()
        if admitted and not test["valid"]:
            verdict.admitted.append(text)
        elif test["valid"] and not admitted:
            verdict.missed.append(("not looked into", text))
    return verdict
