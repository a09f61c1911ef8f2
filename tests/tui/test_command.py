"""The command itself, on a terminal."""

import subprocess
import sys

import psutil
import pytest

from scripts.bootstrap.project import ROOT
from scripts.launch import COMMAND
from tests.servers import real_server
from tests.tui.terminal import chat_command
from thinkstrict_tui.history import History


def test_a_kill_loses_no_finished_turn(server, tmp_path):
    with chat_command(tmp_path, "--url", server.url) as terminal:
        terminal.sees("Help")
        terminal.type("What is 2 + 2?\r")
        terminal.sees("Retry")  # offered once the turn has ended
        terminal.process.kill()
    history = History(tmp_path / "chats")
    [turn] = history.open(history.entries()[0].id).turns
    assert (turn.prompt, turn.replies[0].answer) == ("What is 2 + 2?", "Four.")


@pytest.mark.slow
def test_the_key_is_sent_and_a_wrong_one_is_a_message(small_model, tmp_path):
    with real_server("--model", small_model, "--threads", 1, "--api-key", "sesame") as server:
        for key, shown in [("barley", "API key is missing or wrong"), ("sesame", small_model.stem)]:
            with chat_command(tmp_path, "--url", server.url, THINKSTRICT_API_KEY=key) as terminal:
                terminal.sees(shown)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads a process's descriptors as Linux lists them")
def test_its_own_server_writes_to_a_log_and_ends_with_it(small_model, tmp_path):
    with chat_command(tmp_path, "--model", small_model, "--threads", 1) as terminal:
        terminal.sees("Loading the model")
        terminal.sees("Help")
        [worker] = psutil.Process(terminal.process.pid).children()
        assert (tmp_path / "chat.log").samefile(f"/proc/{worker.pid}/fd/2")
        terminal.type("\x11")  # Ctrl+Q
        assert terminal.exit_status() == 0
        assert not worker.is_running()


@pytest.mark.parametrize(
    ("options", "cause"), [([], "needs a terminal"), (["--url", "ftp://127.0.0.1"], "not a server's address")]
)
def test_what_it_cannot_work_with_is_one_line(options, cause):
    ran = subprocess.run([*COMMAND, "chat", *options], input="", capture_output=True, text=True, cwd=ROOT)
    assert ran.returncode
    assert cause in ran.stderr
    assert ran.stderr.count("\n") == 1
