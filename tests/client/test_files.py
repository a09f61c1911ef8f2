import pytest

from scripts.benchmarks.harness.files import as_pdf
from tests.scripted import Continues
from thinkstrict import ArgumentError, Evidence


def test_evidence_names_the_file_and_page_or_the_callers_own_message(model, server, tmp_path):
    (pdf := tmp_path / "a.pdf").write_bytes(as_pdf("Cover", "For Ada"))
    (code := tmp_path / "b.py").write_text("town = 'Oslo'")
    server.backend.script = Continues('["Ada", "Oslo", "Riga", "Bern"]')
    reply = model.ask("Or Riga?", list[str], files=[pdf, str(code)], system="Bern", confidence=True, think=False)
    assert [each.evidence for each in reply.fields.values()] == [
        Evidence(None, 11, 14, "Ada", str(pdf), 2),
        Evidence(None, 8, 12, "Oslo", str(code)),
        Evidence(0, 3, 7, "Riga"),
        Evidence("system", 0, 4, "Bern"),
    ]


@pytest.mark.parametrize("files", [["missing.pdf"], __file__], ids=["missing", "not a list"])
def test_wrong_files_are_named(model, files):
    with pytest.raises(ArgumentError, match=r"^files: "):
        model.ask("Who?", files=files)
