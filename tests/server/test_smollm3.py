"""The main job on a real reasoning model."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, Field

pytestmark = pytest.mark.slow

SUM = "A crate holds 17 apples. How many are in 3 crates?"
YAML = {"role": "system", "content": "Always answer in YAML. Never write JSON."}
CITY = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "country": {"type": "string"}, "is_capital": {"type": "boolean"}},
    "required": ["name", "country", "is_capital"],
}
STOCK = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "count_stock", "description": "Counts an item in stock.", "parameters": STOCK},
    }
]


def user(content):
    return {"role": "user", "content": content}


def assert_thought(text):
    assert len(text.split()) >= 8
    assert not text.startswith("{")


class Total(BaseModel):
    working: str = Field(pattern=r"^\d+ [+*] \d+$")
    total: int


def test_parse_gets_a_real_thought_and_the_right_answer(smollm3):
    extra = {"reasoning_budget_tokens": 120}
    completions = smollm3.openai.chat.completions
    reply = completions.parse(model="any", messages=[user(SUM)], response_format=Total, seed=1, extra_body=extra)
    assert_thought(reply.choices[0].message.reasoning_content)
    assert reply.choices[0].message.parsed.total == 51


def test_a_system_prompt_that_demands_yaml_still_gets_a_thought_and_json_in_key_order(smollm3):
    reply = smollm3.chat([YAML, user("Describe Paris.")], json_schema=CITY, reasoning_budget_tokens=32, seed=1)
    assert_thought(reply["reasoning_content"])
    assert list(json.loads(reply["content"]).items()) == [
        ("name", "Paris"),
        ("country", "France"),
        ("is_capital", True),
    ]


def test_64_tokens_hold_a_thought_and_a_whole_answer(smollm3):
    reply = smollm3.chat(SUM, json_schema=Total.model_json_schema(), max_tokens=64, seed=1)
    assert_thought(reply["reasoning_content"])
    assert reply["finish_reason"] == "stop"
    Total.model_validate_json(reply["content"])


@pytest.mark.parametrize("constraint", [{}, {"json_schema": {"type": "integer"}}])
def test_a_stop_string_in_the_thought_does_not_end_it(smollm3, constraint):
    question = "How many legs do three goats have? Reply with the number alone."
    reply = smollm3.chat(question, stop=["goat"], reasoning_budget_tokens=40, max_tokens=80, seed=1, **constraint)
    assert reply["reasoning_content"].partition("goat")[2].strip()
    assert reply["content"].strip()


def test_four_streams_at_once_are_each_valid(smollm3):
    def ask(key):
        schema = {"type": "object", "properties": {key: {"type": "integer"}}, "required": [key]}
        return list(
            json.loads(smollm3.chat(SUM, json_schema=schema, reasoning_budget_tokens=16, stream=True)["content"])
        )

    keys = ["apples", "total", "count", "answer"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, keys)) == [[key] for key in keys]


def test_distinct_digits_come_though_the_prompt_asks_for_the_same_one(smollm3):
    digit = {"type": "integer", "minimum": 0, "maximum": 9}
    schema = {"type": "array", "items": digit, "minItems": 5, "maxItems": 5, "uniqueItems": True}
    reply = smollm3.chat(
        "Write the digit 7 five times.", json_schema=schema, think=False, schema_in_prompt=False, seed=1
    )
    assert len(set(json.loads(reply["content"]))) == 5


def test_a_price_comes_back_unchanged_under_a_fractional_multiple(smollm3):
    schema = {"type": "object", "properties": {"price": {"type": "number", "multipleOf": 0.01}}, "required": ["price"]}
    reply = smollm3.chat("The lamp costs $19.99. Give its price.", json_schema=schema, think=False, seed=1)
    assert reply["content"] == '{"price": 19.99}'


def test_a_named_tool_is_called_when_the_question_does_not_need_it(smollm3):
    choice = {"type": "function", "function": {"name": "count_stock"}}
    reply = smollm3.chat("Say hello.", tools=TOOLS, tool_choice=choice, reasoning_budget_tokens=16, seed=1)
    [call] = reply["tool_calls"]
    assert list(json.loads(call["function"]["arguments"])) == ["item"]


def test_a_tool_is_called_and_its_result_is_used(smollm3):
    messages = [user("How many lanterns are in stock?")]
    first = smollm3.chat(messages, tools=TOOLS, reasoning_budget_tokens=64, temperature=0)
    [call] = first["tool_calls"]
    assert "lantern" in json.loads(call["function"]["arguments"])["item"]
    messages += [first["message"], {"role": "tool", "tool_call_id": call["id"], "content": "412"}]
    # No thought: one that is cut before it has come to the result may as well call again.
    assert "412" in smollm3.chat(messages, tools=TOOLS, think=False, max_tokens=80, temperature=0)["content"]


@pytest.mark.parametrize(
    "fields", [{"guided_json": CITY}, {"sampling_params": {"extra_body": {"structured_outputs": {"json": CITY}}}}]
)
def test_runpod_bodies_get_json_against_a_demand_for_yaml(smollm3, fields):
    body = {"messages": [YAML, user("Describe Paris.")], "reasoning_budget_tokens": 16, "seed": 1} | fields
    message = smollm3.http.post("/runsync", json={"input": body}).json()["output"][0]["choices"][0]["message"]
    assert_thought(message["reasoning_content"])
    assert json.loads(message["content"])["country"] == "France"
