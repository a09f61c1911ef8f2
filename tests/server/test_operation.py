"""The log line, the metrics and the OpenAPI document."""

import re

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.scripted import Continues, tagged
from tests.servers import scripted_server

MESSAGES = [{"role": "user", "content": "Hello"}]
TOOLS = [{"function": {"name": "wave"}}]


def logged(caplog):
    return [record.getMessage() for record in caplog.records if record.name.endswith(".access_log")]


def test_each_request_is_one_line_of_the_log_however_it_ends(caplog):
    caplog.set_level("INFO", "thinkstrict")
    never = {"type": "array", "items": {"type": "string", "maxLength": 0}, "minItems": 2, "uniqueItems": True}
    with scripted_server(tagged(), Continues("Hi")) as server:
        reply = server.chat(stream=True)
        server.post(n=0)
        server.post("x" * 5000)
        server.post(json_schema=never, stream=True)
        server.http.get("/a%0Aforged%1B[0m")
        server.http.get("/health")
    counts = f"prompt={reply['usage']['prompt_tokens']} cached=0 thought=0 answer=2"
    assert sorted(re.sub(r" [\d.]+s\b| id=\S+", "", line) for line in logged(caplog)) == [
        "GET /a%0Aforged%1B%5B0m 404",
        f"POST /v1/chat/completions 200 {counts} finish=stop",
        "POST /v1/chat/completions 400",
        "POST /v1/chat/completions 400 error=context_length_exceeded",
        "POST /v1/chat/completions 422 error=constraint_not_met",
    ]
    assert f"id={reply['id']}" in caplog.text


def test_metrics_add_up_what_the_replies_reported():
    with scripted_server(tagged(), Continues("Hi")) as server:
        replies = [server.chat(guided_choice=["a long and certain answer"]) for _ in range(2)]
        server.http.get("/any/path")
        families = text_string_to_metric_families(server.http.get("/metrics").text)
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    for name, figure in {"cached": "cache_n", "answer": "predicted_n", "drafted": "draft_n"}.items():
        assert found[f"thinkstrict_{name}_tokens_total",] == sum(reply["timings"][figure] for reply in replies)
    assert found["thinkstrict_cached_tokens_total",] > 0
    assert found["thinkstrict_requests_total", "/v1/chat/completions", "200"] == 2
    assert found["thinkstrict_requests_total", "other", "404"] == 1
    assert [found[f"thinkstrict_{name}",] for name in ("ready", "queued", "restarts_total")] == [1, 0, 0]


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), Continues("Hi")) as server:
        server.document = server.http.get("/openapi.json").json()
        yield server


def check(document, value, content):
    jsonschema.validate(value, content["application/json"]["schema"] | {"components": document["components"]})


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/v1/chat/completions", {"messages": MESSAGES, "guided_choice": ["a"], "logprobs": True}),
        ("/v1/chat/completions", {"messages": MESSAGES, "tools": TOOLS, "tool_choice": TOOLS[0]}),
        ("/v1/completions", {"prompt": "assistant\n", "structured_outputs": {"regex": "H."}}),
        ("/runsync", {"input": {"messages": MESSAGES}}),
        ("/v1/grammar", {"json_schema": {"type": "array", "uniqueItems": True}}),
    ],
)
def test_bodies_replies_and_errors_are_as_the_document_says(server, route, body):
    operation = server.document["paths"][route]["post"]
    check(server.document, body, operation["requestBody"]["content"])
    check(server.document, server.http.post(route, json=body).json(), operation["responses"]["200"]["content"])
    check(server.document, server.http.post(route, json={}).json(), operation["responses"]["4XX"]["content"])


def test_every_route_that_takes_a_body_declares_it(server):
    posts = {path: each["post"] for path, each in server.document["paths"].items() if "post" in each}
    assert [path for path, post in posts.items() if "requestBody" not in post] == ["/v1/requests/{id}/answer"]
    with pytest.raises(jsonschema.ValidationError, match="is not of type 'string'"):
        check(server.document, {"regex": 1}, posts["/v1/grammar"]["requestBody"]["content"])
