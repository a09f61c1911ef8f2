"""A stored run of made-up bills, the command that serves it, and a browser."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from fpdf import FPDF

from scripts.launch import COMMAND
from tests.scripted import Continues
from thinkstrict import fields

SCHEMA = fields("seller, day date, total number, kind bill|credit|reminder, items[].name, items[].count integer")
OPTIONS = {"think": False, "grounded": False, "schema_in_prompt": False}
MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script>'
#: Each file's lines, and what the scripted model makes of them. A seller that the file does not say is doubtful.
BILLS = {
    "a.pdf": (["Bill 1 from Huber und Sohn", "17.08.2031", "lamp 2", "\f", "Total 19.90"], "Nobody", 19.9),
    "b.txt": (["Bill 2 \N{GRINNING FACE} from Fink", MARKUP, "17.08.2031", "lamp 2", "Total 7.5"], MARKUP[::-1], 7.5),
    "c.txt": (["Bill 3 from Abel", "17.08.2031", "lamp 2", "Total 3.25"], "Abel", 3.25),
}


def reads_the_bill(words, tokens, slot):
    prompt = b"".join(words.pieces[token] for token in tokens).decode(errors="replace")
    _, seller, total = list(BILLS.values())[int(re.search(r"Bill (\d)", prompt)[1]) - 1]
    answer = {"seller": seller, "day": "2031-08-17", "total": total, "kind": "bill"}
    return Continues(json.dumps(answer | {"items": [{"name": "lamp", "count": 2}]}))(words, tokens, slot)


def write_pdf(path, lines):
    pdf = FPDF()
    pdf.set_font("Helvetica")
    pdf.add_page()
    for line in lines:
        pdf.add_page() if line == "\f" else pdf.cell(0, 10, line, new_x="LMARGIN", new_y="NEXT")
    pdf.output(path)


@pytest.fixture(scope="session")
def stored_run(shop_server, tmp_path_factory):
    shop_server.backend.script, shop_server.engine.pause, shop_server.engine.ready = reads_the_bill, 0, True
    with contextlib.chdir(path := tmp_path_factory.mktemp("review")):
        Path("inbox").mkdir()
        for name, (lines, *_) in BILLS.items():
            if name.endswith(".pdf"):
                write_pdf(f"inbox/{name}", lines)
            else:
                Path("inbox", name).write_text("\n".join(lines))
        Path("inbox/d.bin").write_bytes(b"\0")
        shop_server.model.extract("inbox", SCHEMA, output="out.xlsx", **OPTIONS)
    return path


@pytest.fixture
def run(stored_run, tmp_path, monkeypatch):
    shutil.copytree(stored_run, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path("out.xlsx")


@pytest.fixture
def command(run):
    """The process, with the `url` that it printed."""
    with subprocess.Popen([*COMMAND, "review", run, "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
        process.url = process.stdout.readline().strip()
        assert process.url.startswith("http://127.0.0.1:")
        yield process
        process.terminate()


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    names = os.environ.get("THINKSTRICT_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH, or its path in THINKSTRICT_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]))
        launched.close()
