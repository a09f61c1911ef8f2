"""The main job, through the openai client, on the small model."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from pydantic import BaseModel, Field

from tests.servers import worker_server

QUESTION = [{"role": "user", "content": "How many legs do three goats have?"}]


class Count(BaseModel):
    code: str = Field(pattern=r"^[A-Z]{2}-\d{3}$")
    legs: int = Field(ge=0, le=99)


def test_parse_gets_a_thought_and_a_typed_answer(small):
    reply = small.openai.chat.completions.parse(model="any", messages=QUESTION, response_format=Count, temperature=0)
    message, usage = reply.choices[0].message, reply.usage
    assert isinstance(message.parsed, Count)
    assert message.reasoning_content == message.reasoning != ""
    assert 0 < usage.completion_tokens_details.reasoning_tokens < usage.completion_tokens
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
    assert reply.timings["predicted_n"] == usage.completion_tokens
    assert reply.thinkstrict["valid"] is True


def test_a_stream_parses_too_and_ends_with_usage(small):
    options = {"response_format": Count, "stream_options": {"include_usage": True}}
    with small.openai.chat.completions.stream(model="any", messages=QUESTION, **options) as stream:
        reply = stream.get_final_completion()
    assert isinstance(reply.choices[0].message.parsed, Count)
    assert reply.usage.completion_tokens > 0


def test_streams_at_once_each_keep_to_their_own_schema(small):
    def ask(key):
        schema = {"type": "object", "properties": {key: {"type": "boolean"}}, "required": [key]}
        return list(json.loads(small.chat(json_schema=schema, stream=True)["content"]))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, "abcdef")) == [[key] for key in "abcdef"]


def test_a_repeated_prompt_comes_from_the_cache(small):
    usage = [small.chat("Name a river. " * 10, max_completion_tokens=2)["usage"] for _ in range(2)][1]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1


def test_choices_differ_and_count_their_prompt_once(small):
    fields = {"regex": "[a-z]{16}", "temperature": 2, "seed": 1, "think": False}
    reply = small.post(n=3, **fields).json()
    assert len({choice["message"]["content"] for choice in reply["choices"]}) == 3
    assert reply["usage"]["prompt_tokens"] == small.chat(**fields)["usage"]["prompt_tokens"]


def test_logprobs_spell_the_answer(small):
    choice = small.openai.chat.completions.create(
        model="any", messages=QUESTION, logprobs=True, top_logprobs=2, extra_body={"regex": "[a-z]{6}"}
    ).choices[0]
    assert "".join(each.token for each in choice.logprobs.content) == choice.message.content
    assert all(each.logprob <= each.top_logprobs[0].logprob <= 0 for each in choice.logprobs.content)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_text_completion_is_plain_continuation(small):
    reply = small.openai.completions.create(
        model="any", prompt=["The capital of France is", "One, two,"], max_tokens=1, temperature=0, logprobs=1
    )
    assert [choice.text for choice in reply.choices] == [" Paris", " three"]
    assert reply.choices[0].logprobs.tokens == [" Paris"]


def test_models_and_health(small):
    assert [model.id for model in small.openai.models.list()] == [small.http.get("/health").json()["model"]]


def test_a_prompt_too_long_for_the_context_is_refused_before_a_stream_begins(small):
    with pytest.raises(openai.BadRequestError, match="context of 8192") as refusal:
        small.openai.chat.completions.create(
            model="any", messages=[{"role": "user", "content": "7" * 9000}], stream=True
        )
    assert refusal.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"messages": [', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        ({}, "messages: Field required"),
        ({"messages": []}, "messages: List should have at least 1"),
        ({"messages": [{"role": "king"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "messages[0].content[0].type: this"),
        ({"messages": QUESTION, "temperature": -1}, "temperature"),
        ({"messages": QUESTION, "max_tokens": -2}, "max_tokens"),
        ({"messages": QUESTION, "logit_bias": {"999999": 1}}, "logit_bias"),
        ({"messages": QUESTION, "json_schema": {"properties": {"a": {"type": "txt"}}}}, "#/properties/a"),
        ({"messages": QUESTION, "grammar": "root ::= missing"}, "missing"),
    ],
)
def test_a_bad_request_is_a_400_that_names_the_cause(small, body, words):
    response = small.http.post("/v1/chat/completions", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


def test_a_model_that_does_not_think_answers_directly(small_model, caplog):
    caplog.set_level("INFO", "thinkstrict")
    with worker_server("smollm2-135m") as server:
        reply = server.chat(guided_choice=["yes", "no"], reasoning_effort="high", reasoning_budget_tokens=9)
        assert (reply["reasoning_content"], reply["content"] in ("yes", "no")) == ("", True)
        assert sorted(reply["thinkstrict"]["ignored"]) == ["reasoning_budget_tokens", "reasoning_effort"]
        assert "models.toml" in server.refusal(think=True)
        assert "layers on" in caplog.text
