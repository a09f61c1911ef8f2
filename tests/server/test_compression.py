"""A compressed body is read on every route, within the limit on a body's size."""

import gzip
import json
import tracemalloc
import zlib

import pytest

from tests.scripted import Continues, tagged
from tests.servers import scripted_server
from thinkstrict.errors import RequestError
from thinkstrict.server import limits
from thinkstrict.server.compression import expanded, zstd

CHAT = json.dumps({"messages": [{"role": "user", "content": "Hello"}]}).encode()
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "zstd": zstd.compress,
}


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), Continues("Hi")) as server:
        yield server


def post(server, body, encoding, route="/v1/chat/completions"):
    return server.http.post(route, content=body, headers={"content-encoding": encoding})


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        *((name, compress(CHAT)) for name, compress in COMPRESSORS.items()),
        ("X-GZIP", gzip.compress(CHAT[:9]) + gzip.compress(CHAT[9:])),
        ("zstd", zstd.compress(CHAT[:9]) + zstd.compress(CHAT[9:])),
        ("identity", CHAT),
    ],
    ids=[*COMPRESSORS, "two members", "two frames", "identity"],
)
def test_a_compressed_body_is_read(server, encoding, body):
    assert post(server, body, encoding).json()["choices"][0]["message"]["content"] == "Hi"


def test_every_route_with_a_body_reads_its_encoding(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [route for route, methods in paths.items() if "requestBody" in methods.get("post", {})]
    assert len(routes) > 8
    for route in routes:
        assert "the body must be a JSON object" in post(server, gzip.compress(b"[]"), "gzip", route).text, route


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_body_is_expanded_no_further_than_the_limit(monkeypatch, encoding):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    at, past, far_past = (COMPRESSORS[encoding](b" " * size) for size in (1000, 1001, 4 << 20))
    assert expanded(at, encoding) == b" " * 1000
    tracemalloc.start()
    try:
        for body in (past, far_past):
            with pytest.raises(RequestError, match="once decompressed, is over the limit of 1,000 bytes") as raised:
                expanded(body, encoding)
            assert raised.value.code == "too_large"
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_body_that_is_not_what_its_header_says_is_refused(server, encoding):
    whole = COMPRESSORS[encoding](CHAT)
    for body in (CHAT, whole[:-3], whole + b"and some more"):
        response = post(server, body, encoding)
        assert response.status_code == 400
        assert f"the body is not valid {encoding}" in response.text


@pytest.mark.parametrize("encoding", ["br", "gzip, gzip"])
def test_another_encoding_is_refused_with_those_that_are_read(server, encoding):
    response = post(server, CHAT, encoding)
    assert response.status_code == 415
    assert "use one of gzip, deflate, zstd" in response.text
