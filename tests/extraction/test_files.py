"""A row belongs to one file, however its path is spelled and wherever it goes."""

import os
import shutil
from pathlib import Path

import pytest

from tests.extraction.office import BILLS, NEXT_WEEK, save

pytestmark = pytest.mark.parametrize("office", ["out.xlsx"], indirect=True)
FILES = ["inbox/b.txt", "inbox/d.txt", "inbox/f.txt"]


def test_another_spelling_of_a_path_is_the_same_row(office, monkeypatch, folder):
    Path("link").symlink_to("inbox")
    office.output = office.output.absolute()
    for place, paths in ((".", folder / "inbox"), (".", ["link", "./inbox/../inbox/b.txt"]), ("inbox", ".")):
        monkeypatch.chdir(place)
        assert (len(office.run(paths)), office.asked, office.column("file")) == (3, False, FILES)


def test_a_file_of_the_same_name_in_another_working_folder_is_another_row(office, monkeypatch):
    save({"b.txt": NEXT_WEEK["a.txt"]}, "april/inbox")
    office.output = office.output.absolute()
    monkeypatch.chdir("april")
    for _ in range(2):
        office.run()
        assert (office.column("file"), office.column("seller")[:2]) == (
            ["april/inbox/b.txt", *FILES],
            ["Abel", "Huber"],
        )


def test_a_copy_gets_a_row_of_its_own_and_is_not_asked(office):
    office.type(B2="Hubert")
    save({"b.txt": BILLS["b.txt"]}, "more")
    office.run("more")
    assert (office.asked, office.column("file")) == (False, [*FILES, "more/b.txt"])
    assert office.column("seller") == ["Hubert", "Nobody", "Fink", "Huber"]


def test_a_renamed_file_takes_its_row_along_even_if_another_takes_its_name(office):
    office.type(B2="Hubert", K1="mine", K2="x")
    Path("inbox/b.txt").rename("inbox/z.txt")
    save({"b.txt": NEXT_WEEK["a.txt"]})
    for _ in range(2):
        office.run()
        rows = {row[0]: (row[1], row[9], row[10]) for row in office.grid()}
        assert (rows["inbox/z.txt"], rows["inbox/b.txt"]) == (("Hubert", None, "x"), ("Abel", None, None))
    assert (office.labels(), len(rows)) == ({"z.txt": {"seller": "Hubert"}}, 5)


def test_two_files_may_swap_their_names(office):
    office.type(B2="Hubert", B3="Dorn")
    save({"b.txt": BILLS["d.txt"], "d.txt": BILLS["b.txt"]})
    results = office.run()
    assert ([results[name].value["seller"] for name in ("b.txt", "d.txt")], office.asked) == (["Dorn", "Hubert"], False)
    assert office.labels() == {"b.txt": {"seller": "Dorn"}, "d.txt": {"seller": "Hubert"}}


@pytest.mark.parametrize("moved", ["*", "out.xlsx*", "inbox"])
def test_a_run_resumes_after_it_or_its_files_were_moved(office, moved):
    office.type(B3="Dorn")
    office.run()
    paths = list(Path().glob(moved))
    Path("archive").mkdir()
    for path in paths:
        shutil.move(path, "archive")
    office.output = next(Path().rglob("out.xlsx"))
    results = office.run(next(Path().rglob("inbox")))
    assert (office.asked, len(office.column("file")), results["d.txt"].value["seller"]) == (False, 3, "Dorn")


def test_a_label_outlives_its_run_and_finds_its_file_under_another_name(office):
    office.type(B3="Dorn")
    office.run()
    for ending in ("", ".jsonl"):
        office.beside(ending).unlink()
    Path("inbox/d.txt").rename("inbox/e.txt")
    assert office.run(prompt="Read loudly.")["e.txt"].value["seller"] == "Dorn"


@pytest.mark.parametrize("spoil", [os.mkfifo, Path.touch], ids=["unreadable", "empty"])
def test_a_file_that_cannot_be_read_for_a_moment_keeps_its_answer(office, spoil):
    office.type(B3="Dorn")
    stored, path = office.stored(), Path("inbox/d.txt")
    path.unlink()
    spoil(path)
    result = office.run()["d.txt"]
    assert (result.value["seller"], result.error, office.stored()) == ("Dorn", None, stored)
    assert "this is the earlier answer, as inbox/d.txt can't be read now" in office.column("notes")[1]
    path.unlink()
    save(BILLS)
    office.run()
    assert (office.asked, office.column("notes")[1]) == (False, None)


def test_a_file_that_was_never_read_leaves_with_its_row_unless_the_person_wrote_in_that(office):
    save({"x.odt": "x", "y.odt": "y"})
    office.run()
    office.type(J6="asked for a PDF")
    for name in "xy":
        Path(f"inbox/{name}.odt").unlink()
    office.run()
    assert (office.column("file"), len(office.stored())) == ([*FILES, "inbox/y.odt"], 3)


def test_after_a_redo_the_row_of_a_file_that_is_gone_says_that_it_is_older(office):
    Path("inbox/b.txt").unlink()
    office.run(prompt="Read loudly.", redo=True)
    assert office.column("seller") == ["Huber", "NOBODY", "FINK"]
    assert office.column("notes")[0] == "this answer is from earlier settings"
