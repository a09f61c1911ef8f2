import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.scripted import OPENS_THOUGHT, Continues, Says, tagged
from tests.servers import scripted_server


@pytest.fixture
def server():
    script = Continues("<think>\nFour each.\n</think>\n\n12", "12")
    with scripted_server(tagged(), script, template=OPENS_THOUGHT) as server:
        yield server


def test_every_spelling_switches_the_thought(server):
    for on in (True, False):
        for fields in (
            {"chat_template_kwargs": {"enable_thinking": on}},
            {"chat_template_kwargs": {"thinking": on}},
            {"enable_thinking": on},
            {"think": on},
            {"thinking": {"type": "enabled" if on else "disabled"}},
            {"reasoning_effort": "low" if on else "none"},
        ):
            reply = server.chat(**fields)
            assert (reply["reasoning_content"], reply["content"]) == ("Four each." if on else "", "12"), fields
            assert reply["thinkstrict"]["ignored"] == []


def test_every_spelling_sets_the_budget(server):
    for fields, tokens in (
        ({"reasoning_budget_tokens": 4}, 4),
        ({"thinking_budget_tokens": 4}, 4),
        ({"thinking_token_budget": 0}, 0),
        ({"thinking": {"type": "enabled", "budget_tokens": 4}}, 4),
        ({"reasoning_effort": "minimal"}, 128),
        ({"reasoning_budget_tokens": -1, "max_tokens": 20}, 10),
    ):
        server.backend.script = Says("x" * 200)
        reply = server.chat(regex="y", **fields)
        assert reply["usage"]["completion_tokens_details"]["reasoning_tokens"] == tokens, fields
        assert reply["thinkstrict"]["thought_ended_by"] == "budget"


def test_spellings_that_disagree_are_refused_but_a_switch_beats_an_effort(server):
    assert "enable_thinking and think disagree" in server.refusal(think=True, enable_thinking=False)
    reply = server.chat(think=False, reasoning_effort="medium")
    assert (reply["reasoning_content"], reply["thinkstrict"]["ignored"]) == ("", ["reasoning_effort"])


@pytest.mark.parametrize("stream", [False, True])
def test_the_thought_goes_where_it_is_asked_to(server, stream):
    for fields, content in (
        ({"separate_reasoning": False}, "<think>\nFour each.\n</think>\n\n12"),
        ({"reasoning_format": "none"}, "<think>\nFour each.\n</think>\n\n12"),
        ({"include_reasoning": False}, "12"),
    ):
        reply = server.chat(stream=stream, **fields)
        assert (reply["reasoning_content"], reply["content"]) == ("", content)


def test_a_streams_thought_ends_on_request(server):
    server.backend.script, server.engine.pause = Says("x" * 3000), 0.01
    body = {"messages": [{"role": "user", "content": "Hi"}], "regex": "y", "stream": True}
    with server.http.stream("POST", "/v1/chat/completions", json=body) as response:
        stream = (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {"))
        id = next(stream)["id"]
        assert server.http.post(f"/v1/requests/{id}/answer").status_code == 200
        last = list(stream)[-1]
    assert (last["thinkstrict"]["thought_ended_by"], last["thinkstrict"]["valid"]) == ("request", True)
    assert server.http.post("/v1/requests/unknown/answer").status_code == 404


def test_a_plain_request_can_be_named_for_that(server):
    server.backend.script, server.engine.pause = Says("x" * 3000), 0.01
    body = {"messages": [{"role": "user", "content": "Hi"}], "regex": "y"}
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(server.http.post, "/v1/chat/completions", json=body, headers={"x-request-id": "mine"})
        while not server.backend.passes and not reply.done():
            time.sleep(0.01)
        server.http.post("/v1/requests/mine/answer")
    assert reply.result().json()["thinkstrict"]["thought_ended_by"] == "request"
