"""Clients that leave or stall, signals, lost workers and models that can't load."""

import asyncio
import json
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from scripts.bootstrap.project import ROOT
from scripts.launch import COMMAND
from tests.architectures import tiny_model
from tests.scripted import Continues, babbles, tagged
from tests.servers import eventually, real_server, scripted_server
from thinkstrict.engine.process.engine import Engine
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.errors import ModelError
from thinkstrict.server import limits

ROUTE = "/v1/chat/completions"
LONG = {"messages": [{"role": "user", "content": "Count"}], "regex": "[0-9]{1900}", "schema_in_prompt": False}


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def send_unread(server, body):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    connection.connect(("127.0.0.1", server.http.base_url.port))
    data = json.dumps(body).encode()
    connection.sendall(
        f"POST {ROUTE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
    )
    return connection


def events(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: {"))


def metric(server, name):
    return next(float(line.split()[1]) for line in server.http.get("/metrics").iter_lines() if line.startswith(name))


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_slots(stream):
    with scripted_server(tagged(), babbles) as server:
        server.engine.pause = 0.02
        with send_unread(server, LONG | {"stream": stream, "n": 2}):
            eventually(lambda: server.engine.scheduler.running)
        eventually(lambda: not server.engine.scheduler.busy)
        assert len(server.backend.passes) < 1000


def test_a_client_that_stops_reading_holds_up_nobody_and_is_dropped(monkeypatch, caplog):
    monkeypatch.setattr(limits, "STALL_SECONDS", 1.0)
    caplog.set_level("INFO", "thinkstrict")
    with scripted_server(tagged(), babbles, context=8192) as server:
        with send_unread(server, LONG | {"stream": True, "n": 3, "top_logprobs": 20}):
            eventually(lambda: server.engine.scheduler.running)
            assert server.chat(guided_choice=["yes"])["content"] == "yes"
            eventually(lambda: f"{ROUTE} 499" in caplog.text)
        assert not server.engine.scheduler.busy


def test_requests_that_fill_the_context_end_with_length_and_keep_their_own_text():
    replies = ["".join(f"{letter}{n} " for n in range(200)) for letter in "abc"]

    def own_text(words, tokens, slot):
        prompt = b"".join(words.pieces[token] for token in tokens[:8]).decode()
        return Continues(replies["abc".index(prompt.split("\n")[1][0])])(words, tokens, slot)

    with scripted_server(tagged(), own_text, context=256) as server, ThreadPoolExecutor() as pool:
        for reply, wanted in zip(pool.map(server.chat, "abc"), replies, strict=True):
            assert reply["finish_reason"] == "length"
            assert len(reply["content"]) > 200
            assert wanted.startswith(reply["content"])


def test_health_and_metrics_follow_a_lost_worker_and_a_signal_fails_a_stream_clearly(small_model, tmp_path):
    model = tmp_path / "model.gguf"
    shutil.copyfile(small_model, model)
    with real_server("--model", model, "--threads", 1, "--ctx", 2048) as server:
        with server.http.stream("POST", ROUTE, json=LONG | {"stream": True}) as response:
            stream = events(response.iter_lines())
            next(event for event in stream if event["choices"][0]["delta"]["content"])
            assert metric(server, "thinkstrict_running") == 1
            model.rename(tmp_path / "away")
            server.process.children()[0].kill()
            assert "died during this request" in list(stream)[-1]["error"]["message"]
        assert server.http.get("/health").status_code == 503
        assert "did not load again" in server.refusal(status=503)

        (tmp_path / "away").rename(model)
        eventually(lambda: server.http.get("/health").status_code == 200)
        assert metric(server, "thinkstrict_restarts_total") == 1
        [worker] = server.process.children()
        with server.http.stream("POST", ROUTE, json=LONG | {"stream": True}) as response:
            worker.suspend()  # so that the reply can't end first, however fast the machine
            server.process.terminate()
            assert "shutting down" in list(events(response.iter_lines()))[-1]["error"]["message"]
        assert server.process.wait(120) == 0
        assert gone(worker)
        assert "Traceback" not in server.log()


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_however_the_server_ends(sign):
    with real_server("--model", tiny_model("qwen3"), "--threads", 1, "--ctx", 8192) as server:
        [worker] = server.process.children()
        with send_unread(server, LONG | {"n": 32}):  # so many that it is still at work when the signal comes
            eventually(lambda: metric(server, "thinkstrict_running"))
            server.process.send_signal(sign)
        server.process.wait(120)
        eventually(lambda: gone(worker))
        assert "Traceback" not in server.log()


def test_a_port_in_use_is_one_sentence():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*COMMAND, "serve", "--port", str(taken.getsockname()[1])]
        ended = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=120)
    assert ended.returncode == 1
    [line] = ended.stderr.splitlines()
    assert "choose another --port" in line


def test_a_cut_model_says_what_to_do(small_model, tmp_path):
    with small_model.open("rb") as whole:
        (tmp_path / "model.gguf").write_bytes(whole.read(20_000_000))
    with pytest.raises(ModelError, match="fetch it again") as raised:
        asyncio.run(Engine(Settings(tmp_path / "model.gguf", 512, gpu_layers=0)).start())
    assert "\n" not in str(raised.value)
