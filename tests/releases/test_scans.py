"""The first release of `extract` read a PDF in another way, and refused a photo unless the model could see."""

import shutil
from pathlib import Path

import pytest

from tests.scripted import OPENS_THOUGHT, Continues, tagged
from tests.servers import scripted_server
from thinkstrict.documents import ocr

SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


@pytest.mark.slow
@pytest.mark.skipif(not ocr.is_installed(), reason="needs the extra ocr")
def test_the_pdfs_row_stands_with_a_note_and_the_photo_is_read_as_text(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("61b3844"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with scripted_server(tagged(), Continues('{"total": 238}'), template=OPENS_THOUGHT, chunk=4096) as server:
        pdf, photo = server.model.extract("scans", SCHEMA, think=False, output="scans.jsonl")
    assert (pdf.value, "--redo would answer it again" in pdf.notes[0]) == ({"total": 119}, True)
    found = photo.fields["/total"].evidence
    assert (photo.value, photo.notes, found.text, found.page) == ({"total": 238}, (), "238", 1)
    left, top, right, bottom = found.box
    assert 0.2 < left < 0.4 < right < 0.6 and 0.2 < top < 0.5 < bottom < 0.7
    assert '"box": [' in Path("scans.jsonl").read_text()
