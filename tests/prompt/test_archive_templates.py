"""Every chat template in llama.cpp's source, read in place."""

import functools

import pytest

from tests.archive import llama_source
from thinkstrict.engine.protocol.model import ModelInfo
from thinkstrict.prompt.ask import Ask, Call, Message, Think, Tool, Tools
from thinkstrict.prompt.call_format import OURS
from thinkstrict.prompt.families import FAMILIES
from thinkstrict.prompt.prompter import Prompter
from thinkstrict.prompt.template import TemplateError

TEMPLATES = {path.stem: path for path in sorted((llama_source() / "models" / "templates").glob("*.jinja"))}
#: These take no plain chat: they are for speech or translation, or need variables of their own.
NOT_CHAT = {name for name in TEMPLATES if name.endswith("-tts")} | {
    "google-translategemma-4b-it",
    "fireworks-ai-llama-3-firefunction-v2",
}
CHAT = sorted(TEMPLATES.keys() - NOT_CHAT)
ENDS = frozenset(["</s>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|call|>", "<|END_OF_TURN_TOKEN|>"])
SPOT = Tool(
    "find_spot", "Finds one.", {"type": "object", "properties": {"town": {"type": "string", "description": "d"}}}
)


@functools.cache
def prompter(name):
    return Prompter(ModelInfo(4096, "", TEMPLATES[name].read_text(), "<s>", "</s>", ENDS, ENDS))


def prompt(plan):
    return "".join(segment.text for segment in plan.job.prompt)


@pytest.mark.parametrize("name", sorted(NOT_CHAT))
def test_a_template_that_takes_no_chat_is_refused_with_the_remedy(name):
    with pytest.raises(TemplateError, match="--chat-template"):
        prompter(name)


@pytest.mark.parametrize("name", CHAT)
def test_no_message_is_lost_and_thinking_can_be_switched(name):
    model = prompter(name)
    messages = (
        Message("system", "ALPHA"),
        Message("user", "BRAVO"),
        Message("user", "CHARLIE"),
        Message("assistant", calls=(Call("c1", "find_spot", '{"town": "DELTA"}'),)),
        Message("tool", "ECHO", call_id="c1"),
        Message("assistant", "FOXTROT"),
        Message("system", "GOLF"),
        Message("user", "HOTEL"),
    )
    on, off = (model.plan(Ask(messages, tools=Tools((SPOT,), ()), think=Think(on))) for on in (True, False))
    for word in ("ALPHA", "BRAVO", "CHARLIE", "DELTA", "ECHO", "FOXTROT", "GOLF", "HOTEL", "Finds one."):
        assert word in prompt(on)
        assert word in prompt(off)
    assert off.job.thinking is None
    if model.family:
        assert on.job.thinking
        assert model.family.ends_open(prompt(on))
        assert not model.family.ends_open(prompt(off))


@pytest.mark.parametrize(
    ("name", "family", "on", "off"),
    [
        ("HuggingFaceTB-SmolLM3-3B", "think", "assistant\n<think>\n", "assistant\n<think>\n\n</think>\n"),
        ("Qwen-Qwen3-0.6B", "think", "assistant\n<think>\n", "assistant\n<think>\n\n</think>\n\n"),
        ("Qwen-QwQ-32B", "think", "assistant\n<think>\n", "assistant\n<think>\n</think>\n\n"),
        ("Qwen3.5-4B", "think", "assistant\n<think>\n", "assistant\n<think>\n\n</think>\n\n"),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "think", "｜><think>\n", "｜><think>\n\n</think>\n\n"),
        ("GLM-4.7-Flash", "think", "|><think>", "<|assistant|></think>"),
        ("ByteDance-Seed-OSS", "seed", "assistant\n<seed:think>", "<seed:think></seed:think>\n"),
        ("google-gemma-4-31B-it", "gemma-4", "model\n<|channel>thought\n", "model\n<|channel>thought\n<channel|>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "mistral", "[/INST][THINK]", "[/INST]"),
        ("openai-gpt-oss-120b", "harmony", "assistant<|channel|>analysis<|message|>", "t<|channel|>final<|message|>"),
        (
            "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
            "command-r",
            "<|CHATBOT_TOKEN|><|START_THINKING|>",
            "<|START_THINKING|><|END_THINKING|><|START_RESPONSE|>",
        ),
    ],
)
def test_the_family_is_found_and_the_prompt_ends_as_that_model_expects(name, family, on, off):
    model = prompter(name)
    assert model.family.tags == FAMILIES[family].tags
    assert prompt(model.plan(Ask((Message("user", "Hi"),)))).endswith(on)
    assert prompt(model.plan(Ask((Message("user", "Hi"),), think=Think(False)))).endswith(off)


@pytest.mark.parametrize(
    "name",
    ["meta-llama-Llama-3.1-8B-Instruct", "Qwen-Qwen2.5-7B-Instruct", "google-gemma-2-2b-it", "LFM2.5-Instruct"],
)
def test_a_model_that_does_not_think_has_no_family(name):
    assert prompter(name).family is None


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Qwen-Qwen3-0.6B", OURS.write([("f", "{}")])),
        ("HuggingFaceTB-SmolLM3-3B", OURS.write([("f", "{}")])),
        ("meta-llama-Llama-3.1-8B-Instruct", '{"name": "f", "parameters": {}}'),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "[TOOL_CALLS]f[ARGS]{}"),
        ("NVIDIA-Nemotron-Nano-v2", '<TOOLCALL>[{"name": "f", "arguments": {}}]</TOOLCALL>'),
        ("openai-gpt-oss-120b", " to=functions.f<|channel|>commentary json<|message|>{}"),
    ],
)
def test_calls_are_written_as_the_template_does_where_that_is_json(name, written):
    plan = prompter(name).plan(Ask((Message("user", "Hi"),), tools=Tools((SPOT,), ("find_spot",))))
    assert plan.calling.format.write([("f", "{}")]) == written
