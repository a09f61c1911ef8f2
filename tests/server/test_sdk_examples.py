"""Runs the examples of docs/clients.md as they stand, but for the server's port."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from scripts.bootstrap.project import ROOT
from tests.scripted import OPENS_THOUGHT, Continues, tagged
from tests.servers import scripted_server
from thinkstrict.prompt.call_format import OURS

THOUGHT, VERDICT = "13 times 17.", '{"prime": false, "factor": 13}'
ANSWER = "prime=False factor=13"
BOTH = f"{THOUGHT} {ANSWER}"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
}

_PAGE = (ROOT / "docs/clients.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"^#+ ([^\n]+)\n.*?^```\w+\n(.*?)^```", _PAGE, re.M | re.S))
FIELDS = "['/prime', '/factor']"
LIGHT = {"openai: chat": [BOTH, BOTH, FIELDS], "openai: responses": [BOTH, BOTH], "anthropic": [BOTH, BOTH]}
HEAVY = {
    "instructor": [BOTH, ANSWER],
    "pydantic-ai": [BOTH, BOTH, FIELDS.replace("'/", "'/calls/0/")],
    "langchain-openai": [ANSWER, ANSWER, BOTH],
}
NODE = "openai for Node, with zod"


@pytest.fixture(scope="module")
def server():
    answers = [VERDICT, *(OURS.write([(tool, VERDICT)]) for tool in ("Verdict", "PartialVerdict", "final_result"))]
    script = Continues(*(f"<think>\n{THOUGHT}\n</think>\n\n{answer}" for answer in answers))
    with scripted_server(tagged(), script, template=OPENS_THOUGHT, chunk=4096) as server:
        yield server


def program(server, *headings):
    text = "\n".join(EXAMPLES[heading] for heading in headings)
    assert text.count("http") == 1
    return text.replace("http://127.0.0.1:8080", server.url)


def printed(command, folder):
    result = subprocess.run(command, cwd=folder, env=os.environ | NO_TELEMETRY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_every_example_is_run():
    assert EXAMPLES.keys() == {"Clients", *LIGHT, *HEAVY, NODE}


@pytest.mark.parametrize("heading", LIGHT)
def test_an_sdk_gets_the_thought_and_a_typed_answer_plain_and_streamed(server, heading, capsys):
    exec(program(server, "Clients", heading), {"__name__": "example"})
    assert capsys.readouterr().out.splitlines() == LIGHT[heading]


@pytest.mark.slow
@pytest.mark.parametrize("heading", HEAVY)
def test_a_framework_gets_a_typed_answer_plain_and_streamed(server, heading, tmp_path):
    assert printed([sys.executable, "-c", program(server, "Clients", heading)], tmp_path) == HEAVY[heading]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node and npm")
def test_the_npm_package_gets_the_thought_and_a_typed_answer_plain_and_streamed(server, tmp_path):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock", "--ignore-scripts"]
    printed(["npm", "install", "--prefix", ".", *quiet, "openai", "zod"], tmp_path)
    (tmp_path / "example.mjs").write_text(program(server, NODE))
    assert printed(["node", "example.mjs"], tmp_path) == [f"{THOUGHT} {{ prime: false, factor: 13 }}"] * 2
