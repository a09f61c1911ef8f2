import fcntl
import json
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import typer

from tests.cli.relay import DROP
from tests.cli.shop import lines_of, start
from tests.scripted import Continues
from thinkstrict.extraction.tally import Tally

ITEMS = ["lamp", "desk", "sofa", "bed"]
JOB = ["batch", "rows.jsonl", "--prompt", "{text}", "--schema", "item.json", "--output", "out.jsonl"]
VERSION_1 = Path(__file__).with_name("batch-version-1.jsonl")


def write_rows(*texts):
    Path("rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def written():
    return lines_of(Path("out.jsonl").read_text("utf-8-sig"))


def answered():
    return [(line["row"], line.get("answer", {}).get("item")) for line in written()]


@pytest.fixture
def batch(thinkstrict, relay):
    write_rows(*ITEMS)
    return lambda *options: thinkstrict(*JOB, "--url", relay.url, *options)


def test_each_row_becomes_a_line_with_its_input_thought_and_parsed_answer(batch):
    result = batch()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "4 of 4 rows answered, 0 failed\n")
    assert answered() == list(enumerate(ITEMS, 1))
    line = written()[0]
    assert (line["input"], line["thought"], line["thinkstrict"]["valid"]) == ({"text": "lamp"}, "Hm.", True)
    assert "error" not in line


def test_it_composes_in_a_pipe_and_an_answer_that_is_not_json_is_a_string(thinkstrict, server):
    result = thinkstrict("batch", "-", "--prompt", "{n}", "--regex", "[0-9]", "--url", server.url, stdin=b"x;n\na;7")
    assert [(line["input"], line["answer"]) for line in lines_of(result.stdout)] == [({"x": "a", "n": "7"}, "7")]


def test_numbers_keep_their_digits_and_a_line_stays_one_line(batch, server, folder):
    (folder / "item.json").write_text('{"type": "array"}')
    (folder / "rows.jsonl").write_text('{"text": "a\u2028b", "price": 1.10}')
    server.backend.script = Continues("[\n19.90]")
    batch("--prefill", "[\n")
    [line] = (folder / "out.jsonl").read_text().splitlines()
    assert '"price": 1.10}' in line
    assert '"answer": [19.90]' in line


def test_all_slots_are_filled_and_lines_keep_their_order_when_the_first_row_is_last(batch, relay):
    write_rows(*ITEMS, "rug")
    together, last_asked = threading.Barrier(4, timeout=120), threading.Event()

    def hold(body):
        text = body["messages"][0]["content"]
        last_asked.set() if text == "rug" else together.wait()
        return None if text != "lamp" or last_asked.wait(120) else 400

    relay.fault = hold
    assert batch("--retries", 0).returncode == 0
    assert answered() == list(enumerate([*ITEMS, "rug"], 1))


def test_bad_rows_do_not_stop_the_rest_and_the_status_says_so_on_a_rerun_too(batch, relay):
    write_rows("lamp", "", "a" * 5000, "a" * 100, "bed")
    result = batch("--max-tokens", 50)
    assert result.returncode == 3
    assert "row 2: line 2: there is nothing in text" in result.stderr
    assert answered() == [(1, "lamp"), (2, None), (3, None), (4, None), (5, "bed")]
    assert "context" in written()[2]["error"]
    assert "cut short" in written()[3]["error"]
    again = batch("--max-tokens", 50)
    assert (again.returncode, len(relay.bodies)) == (3, 4)
    assert "2 of 5 rows answered, 3 failed" in again.stderr


@pytest.mark.parametrize("schema", [{"type": "strng"}, {"type": "array"}])
def test_a_fault_of_the_job_stops_it_and_spoils_no_row(batch, folder, schema):
    (folder / "item.json").write_text(json.dumps(schema))
    assert batch("--prefill", "{").returncode == 1
    assert written() == []


def test_a_lost_or_busy_server_is_asked_again(batch, relay):
    relay.fail_first(429, DROP, 503, 500)
    assert batch().returncode == 0
    assert answered() == list(enumerate(ITEMS, 1))


def test_a_server_that_stays_down_stops_the_batch_and_a_rerun_finishes_it(batch, relay):
    relay.fault = lambda body: None if body["messages"][0]["content"] == "lamp" else 503
    stopped = batch("--retries", 1)
    assert (stopped.returncode, answered()) == (4, [(1, "lamp")])
    assert "stopped after row 1" in stopped.stderr
    relay.fail_first()
    assert batch().returncode == 0
    assert answered() == list(enumerate(ITEMS, 1))


def test_a_row_that_brings_the_server_down_every_time_fails_alone(batch, relay):
    relay.fault = lambda body: 503 if body["messages"][0]["content"] == "desk" else None
    assert batch("--retries", 1).returncode == 3
    assert answered() == [(1, "lamp"), (2, None), (3, "sofa"), (4, "bed")]


def test_after_a_kill_no_row_is_lost_or_asked_twice(batch, relay, folder):
    killed = threading.Event()
    relay.fault = lambda body: DROP if body["messages"][0]["content"] == "sofa" and killed.wait(300) else None
    with start(*JOB, "--url", relay.url, "--parallel", 1) as process:
        while len(relay.bodies) < 3 or (folder / "out.jsonl").read_text().count("\n") < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.kill()
    killed.set()
    relay.fail_first()
    assert batch().returncode == 0
    assert answered() == list(enumerate(ITEMS, 1))
    assert sorted(relay.prompts[3:]) == ["bed", "sofa"]


@pytest.mark.parametrize(("kept", "asked"), [(3, 2), (-30, 2), (-1, 1), (None, 1)])
def test_a_file_that_ends_anywhere_in_a_line_is_resumed(batch, relay, folder, kept, asked):
    batch()
    whole = (folder / "out.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "out.jsonl").write_bytes(whole[0] + whole[1] + whole[2][:kept])
    assert batch().returncode == 0
    assert (folder / "out.jsonl").read_bytes() == b"".join(whole)
    assert len(relay.bodies) == 4 + asked


def test_a_file_of_version_1_is_resumed_even_after_an_editor_saved_it(batch, relay, folder):
    (folder / "out.jsonl").write_bytes(b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n"))
    result = batch()
    assert answered() == [(1, "lamp"), (2, None), (3, "sofa"), (4, "bed")]
    assert sorted(relay.prompts) == ["bed", "sofa"]
    assert "3 of 4 rows answered, 1 failed; in 1 the grammar overruled the model" in result.stderr


@pytest.mark.parametrize(
    ("options", "rows", "change", "message"),
    [
        (["--prompt", "Name {text}"], ITEMS, str, "from a different job"),
        (["--no-think"], ITEMS, str, "from a different job"),
        (["--grounded"], ITEMS, str, "from a different job"),
        (["--model", "other"], ITEMS, str, "from a different job"),
        ([], ["lamp", "rug"], str, "line 2: this is from a different job, whose row 2 is not the input's"),
        ([], ["lamp"], str, "whose row 2 is not the input's"),
        ([], ITEMS, lambda text: text.partition("\n")[2], "row 2 where 1 belongs"),
        ([], ITEMS, lambda text: text.replace('"version": 1', '"version": 2'), "a later thinkstrict"),
        ([], ITEMS, lambda text: "my notes", "not a line that batch wrote"),
        ([], ITEMS, lambda text: '{"text": "lamp"}\n', "not a line that batch wrote"),
    ],
)
def test_another_jobs_file_is_refused_and_left_as_it_is(batch, relay, folder, options, rows, change, message):
    write_rows(*rows)
    stored = change(VERSION_1.read_text() + '{"row": 3, "inp')
    (folder / "out.jsonl").write_text(stored)
    result = batch(*options)
    assert (result.returncode, relay.bodies) == (1, [])
    assert message in result.stderr
    assert (folder / "out.jsonl").read_text() == stored


def test_a_file_that_another_batch_is_writing_is_refused(batch, folder):
    with (folder / "out.jsonl").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another batch is writing" in batch().stderr


def test_a_schema_that_fills_the_context_stops_the_batch_until_it_is_left_out_of_the_prompt(batch, folder):
    (folder / "item.json").write_text(json.dumps({"type": "string", "description": "a" * 9000}))
    stopped = batch()
    assert (stopped.returncode, written(), "give --no-schema-in-prompt" in stopped.stderr) == (1, [], True)
    assert batch("--no-schema-in-prompt", "--prefill", '"a"').returncode == 0


def test_a_server_that_comes_back_with_another_model_stops_the_batch(batch, relay, server, monkeypatch):
    def swap(body):
        if body["messages"][0]["content"] == "sofa":
            monkeypatch.setattr(server.host, "loaded", replace(server.host.loaded, name="another"))

    relay.fault = swap
    stopped = batch("--parallel", 1)
    assert (stopped.returncode, answered()) == (1, [(1, "lamp"), (2, "desk")])
    assert "now answers with another" in stopped.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_stdout_is_one_line(batch, server):
    with Path("/dev/full").open("wb") as full, start(*JOB[:-2], "--url", server.url, stdout=full) as process:
        assert process.stderr.read() == b"thinkstrict: the output can't be written: No space left on device\n"
    assert process.returncode == 1


def test_ctrl_c_while_the_command_is_imported_leaves_no_trace(batch, monkeypatch):
    monkeypatch.delitem(sys.modules, "thinkstrict.cli.commands", raising=False)
    monkeypatch.setattr(typer, "Typer", Mock(side_effect=KeyboardInterrupt))
    result = batch()
    assert (result.returncode, result.stderr) == (130, "")


def test_the_estimate_comes_from_the_rows_of_this_run():
    assert Tally(1000, 400, 2).estimate(100, 60.0) == "400/1,000 rows, 2 failed, about 0:06:00 left"


def test_without_a_url_it_loads_the_model_itself(thinkstrict, small_model, folder):
    write_rows("ice", "fire")
    (folder / "item.json").write_text('{"enum": ["hot", "cold"]}')
    assert thinkstrict(*JOB, "--model", small_model, "--threads", 1).returncode == 0
    assert [line["answer"] in ("hot", "cold") for line in written()] == [True, True]


def test_fields_are_stored_and_the_rows_worth_checking_are_counted_on_resuming_too(batch, server):
    server.backend.script = Continues('{"item": "lamp"}')
    for _ in range(2):
        assert "0 failed; 3 worth checking" in batch("--confidence", "--no-think").stderr
    evidence = [line["thinkstrict"]["fields"]["/item"]["evidence"] for line in written()]
    assert evidence == [{"message": 0, "start": 0, "end": 4, "text": "lamp"}, None, None, None]
