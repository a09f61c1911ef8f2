"""Each family through the whole server on scripted logits, with its own template and vocabulary where there is one."""

import json
from dataclasses import dataclass

import pytest

from tests.archive import archived_vocabulary, llama_source
from tests.scripted import CHATML, Continues, babbles
from tests.servers import scripted_server
from tests.vocabularies import vocabulary
from thinkstrict.models.catalog import ThinkingTags

SCHEMA = {
    "type": "object",
    "properties": {"legs": {"type": "integer", "minimum": 0, "maximum": 99}},
    "required": ["legs"],
}
TOOLS = [{"type": "function", "function": {"name": "count", "description": "Counts.", "parameters": SCHEMA}}]
HARMONY = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")
COHERE = tuple(f"<|{edge}_{name}|>" for edge in ("START", "END") for name in ("THINKING", "RESPONSE", "ACTION"))


@dataclass(frozen=True)
class Model:
    template: str | None
    words: object  # a vocabulary of llama.cpp's, by name, or the arguments for one of ours
    opening: str
    between: str
    ending: str = ""
    thinking: object = None


MODELS = {
    "qwen3": Model("Qwen-Qwen3-0.6B", {"tags": ("<think>", "</think>")}, "<think>\n", "\n</think>\n\n"),
    "qwen3.5": Model("Qwen3.5-4B", "qwen35", "<think>\n", "\n</think>\n\n"),
    "tag of several tokens": Model("Qwen-QwQ-32B", "qwen2", "<think>\n", "\n</think>\n\n"),
    "sentencepiece": Model("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "llama-spm", "<think>\n", "\n</think>\n\n"),
    "gemma 4": Model("google-gemma-4-31B-it", "gemma-4", "<|channel>thought\n", "<channel|>"),
    "mistral": Model(
        "mistralai-Ministral-3-14B-Reasoning-2512", {"controls": ("[THINK]", "[/THINK]")}, "[THINK]", "[/THINK]"
    ),
    "command r7b": Model(
        "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
        {"controls": (*COHERE, "<|END_OF_TURN_TOKEN|>")},
        "<|START_THINKING|>",
        "<|END_THINKING|><|START_RESPONSE|>",
        "<|END_RESPONSE|>",
    ),
    "command r's vocabulary": Model(
        "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
        "command-r",
        "<|START_THINKING|>",
        "<|END_THINKING|><|START_RESPONSE|>",
        "<|END_RESPONSE|>",
    ),
    "harmony": Model(
        "openai-gpt-oss-120b",
        {"tags": ("<|end|>",), "controls": (*HARMONY, "<|call|>", "<|return|>")},
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "a user's own": Model(
        None,
        {"words": ("</", ">\n")},
        "<thinking>\n",
        "\n</thinking>\n<answer>",
        "</answer>",
        ThinkingTags(open="<thinking>", close="</thinking>", answer_open="<answer>", answer_close="</answer>"),
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def server(request):
    model = MODELS[request.param]
    folder = llama_source() / "models"
    template = (folder / "templates" / f"{model.template}.jinja").read_text() if model.template else CHATML
    named = isinstance(model.words, str)
    words = archived_vocabulary(model.words) if named else vocabulary(**model.words)
    with scripted_server(
        words, babbles, template=template, thinking=model.thinking, context=16384, chunk=4096
    ) as server:
        server.model = model
        yield server


def wants(server, answer):
    model = server.model
    server.backend.script = Continues(f"Four each.{model.between}{answer}{model.ending}", after=model.opening)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("constraint", "answer"), [({}, "Twelve."), ({"json_schema": SCHEMA}, '{"legs": 12}'), ({"regex": "[0-9]+"}, "12")]
)
def test_thought_and_answer_come_apart_with_no_tag_or_wrapper(server, constraint, answer, stream):
    wants(server, answer)
    reply = server.chat(stream=stream, max_tokens=120, **constraint)
    assert (reply["reasoning_content"], reply["content"], reply["finish_reason"]) == ("Four each.", answer, "stop")
    assert reply["thinkstrict"]["thought_ended_by"] == "model"


def test_a_forced_close_writes_what_the_model_would_have(server):
    wants(server, "unused")
    reply = server.chat(reasoning_budget_tokens=1, json_schema=SCHEMA)
    assert 0 <= json.loads(reply["content"])["legs"] <= 99
    assert f"{reply['reasoning_content']}{server.model.between}{{" in server.backend.text()


def test_the_model_thinks_and_then_continues_a_given_answer(server):
    wants(server, '{"legs": 12}')
    messages = [{"role": "user", "content": "Legs?"}, {"role": "assistant", "content": '{"legs": 1'}]
    reply = server.chat(messages, think=True, json_schema=SCHEMA)
    assert (reply["reasoning_content"], reply["content"]) == ("Four each.", "2}")


def test_a_forced_call_follows_the_thought_and_an_answer_may_take_its_place(server):
    wants(server, '{"legs": 12}')
    reply = server.chat(tools=TOOLS, tool_choice={"type": "function", "function": {"name": "count"}})
    [call] = reply["tool_calls"]
    assert 0 <= json.loads(call["function"]["arguments"])["legs"] <= 99
    assert (reply["reasoning_content"], reply["content"]) == ("Four each.", None)
    assert server.chat(tools=TOOLS, json_schema=SCHEMA)["content"] == '{"legs": 12}'
    wants(server, "Twelve.")
    assert server.chat(tools=TOOLS)["content"] == "Twelve."


@pytest.mark.parametrize("fields", [{}, {"json_schema": SCHEMA}, {"separate_reasoning": False, "stop": ["ab"]}])
def test_a_stream_joined_equals_the_plain_reply(server, fields):
    server.backend.script = babbles
    plain, streamed = (server.chat(seed=5, max_tokens=24, stream=stream, **fields) for stream in (False, True))
    for key in ("reasoning_content", "content", "finish_reason", "thinkstrict"):
        assert plain[key] == streamed[key]
    assert plain["content"]
