# ruff: noqa: F401, F811
"""A file is read once for a run, and a result's offsets are never used on another text."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from scripts.benchmarks.harness.files import as_pdf
from tests.extraction.test_long import extract
from tests.servers import eventually
from thinkstrict.documents.document import DocumentError
from thinkstrict.extraction.document_store import source_of
from thinkstrict.extraction.run import Run

STORE = Path("inbox/out.jsonl.documents")


@pytest.fixture
def again(extract):
    """The run is inside the folder that it reads."""
    Path("inbox").mkdir()
    Path("inbox/a.pdf").write_bytes(as_pdf("Total 119"))
    extract("inbox", output="inbox/out.jsonl")
    return lambda **options: extract("inbox", output="inbox/out.jsonl", **options)


def source():
    with Run(Path("inbox/out.jsonl")) as run:
        return source_of(run, next(iter(run.lines)))


def edit_the_entry():
    [entry] = STORE.iterdir()
    entry.write_bytes(gzip.compress(gzip.decompress(entry.read_bytes()).replace(b"Total 119", b"Total 777")))


def test_a_redo_takes_the_text_from_the_store_which_only_its_owner_can_read(again):
    assert [path.stat().st_mode & 0o777 for path in (STORE, *STORE.iterdir())] == [0o700, 0o600]
    edit_the_entry()
    assert [each.value for each in again(seed=1, redo=True)] == [{"total": 777}]


@pytest.mark.parametrize(
    "spoil",
    [
        shutil.rmtree,
        lambda store: next(store.iterdir()).write_bytes(b"\x1f\x8b"),
        lambda store: (shutil.rmtree(store), store.touch()),
    ],
    ids=["deleted", "torn", "blocked"],
)
def test_without_the_store_the_file_is_read_again(again, extract, spoil):
    spoil(STORE)
    assert source().text == "Total 119"
    assert extract("inbox/a.pdf", output="inbox/out.jsonl", seed=1, redo=True)[0].value == {"total": 119}


def test_a_changed_file_has_its_old_text_until_it_is_answered_again(again):
    Path("inbox/a.pdf").write_bytes(as_pdf("Total 238"))
    assert (source().text, source().pages[0].draw) == ("Total 119", None)
    again()
    assert (source().text, len(list(STORE.iterdir()))) == ("Total 238", 1)
    shutil.rmtree(STORE)
    Path("inbox/a.pdf").write_bytes(as_pdf("Total 357"))
    with pytest.raises(DocumentError, match="has changed"):
        source()


def test_offsets_are_not_used_on_a_text_that_reads_differently(again):
    edit_the_entry()
    with pytest.raises(DocumentError, match="--redo"):
        source()


@pytest.mark.parametrize("shift", [0, 2])
def test_a_row_of_the_first_release_stands_until_redo_is_given(again, extract, shift):
    line = json.loads((path := Path("inbox/out.jsonl")).read_text())
    found = line["thinkstrict"]["fields"]["/total"]["evidence"]
    found |= {"start": found["start"] - shift, "end": found["end"] - shift}
    path.write_text(
        json.dumps({key: each for key, each in line.items() if key not in ("id", "path", "reading")}) + "\n"
    )
    shutil.rmtree(STORE)
    [result] = again()
    assert (extract.prompts, "--redo would answer it again" in result.notes[-1]) == ([], True)
    if shift:
        with pytest.raises(DocumentError, match="--redo"):
            source()
    else:
        assert source().text == "Total 119"
    assert (again(redo=True)[0].notes, len(extract.prompts)) == ((), 1)
    assert (again(redo=True)[0].notes, extract.prompts) == ((), [])


def test_the_next_file_is_read_while_the_model_answers(extract):
    def waits_for_the_reading(prompt):
        eventually(lambda: len(list(Path("out.jsonl.documents").iterdir())) == 2)
        return {"total": None}

    for name in "ab":
        Path(f"{name}.txt").write_text(name)
    results = extract(["a.txt", "b.txt"], reads=waits_for_the_reading, output="out.jsonl", parallel=1)
    assert [each.error for each in results] == [None, None]
