"""A stored run: what it knows of its task, which rows it asks again, and what a fault at any moment leaves."""

import errno
import itertools
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.extraction.office import NEXT_WEEK, SCHEMA, Office, save
from thinkstrict import ArgumentError, RunError
from thinkstrict.extraction.run import Run
from thinkstrict.models.store import fingerprint

CSV = pytest.mark.parametrize("office", ["out.csv"], indirect=True)


@CSV
def test_a_run_opens_with_no_settings_and_no_model(office):
    office.type(B3="Dorn")
    office.run()
    with Run(office.output) as run:
        assert (run.task.prompt, run.task.schema, run.task.model) == ("Read this document.", SCHEMA, "scripted")
        assert run.task.options == {"think": False, "confidence": True, "schema_in_prompt": False}
        assert [each.value["seller"] for each in run.results()] == ["Huber", "Dorn", "Fink"]
        assert replace(run.task, schema=True).changes(run.task) == [
            f"the schema differed in {', '.join(SCHEMA['required'])}"
        ]


@CSV
def test_a_model_is_known_by_its_weights_and_not_by_its_name(office, server, monkeypatch):
    def serve(name, weights):
        Path("model.gguf").write_bytes(weights * 100_000)
        loaded = replace(server.host.loaded, name=name, fingerprint=fingerprint(Path("model.gguf")))
        monkeypatch.setattr(server.host, "loaded", loaded)

    for name in ("scripted", "renamed", "scripted"):
        serve(name, b"one")
        office.run()
        assert not office.asked
    serve("scripted", b"two")
    assert "the model was scripted, with other weights" in office.refusal()
    for is_asked in (True, False):
        office.run(redo=True)
        assert office.asked == is_asked


@CSV
def test_a_row_that_was_cut_off_is_asked_again_once_there_is_more_room(office, server):
    office.output = Path("cut.csv")
    save({"a.txt": NEXT_WEEK["a.txt"]})
    for limit, is_asked, failed in ((135, True, 2), (135, False, 2), (400, True, 0), (None, False, 0)):
        results = office.run(max_tokens=limit)
        assert (office.asked, sum(bool(each.error) for each in results.values())) == (is_asked, failed)
    assert "max_tokens was at its default" in office.refusal(max_tokens=135)


def test_a_row_that_was_too_long_is_asked_again_in_a_larger_context(server, folder):
    def errors():
        rows = [{"text": "a"}, {"text": "a" * 5000}]
        return [each.error for each in server.model.batch(rows, prompt="{text}", output="out.jsonl", think=False)]

    assert "context" in errors()[1]
    lines = Path("out.jsonl").read_text()
    Path("out.jsonl").write_text(smaller := lines.replace('"context": 4096', '"context": 2048'))
    errors()
    assert Path("out.jsonl").read_text() == lines != smaller


def test_a_row_that_the_server_failed_on_is_asked_again(thinkstrict, relay):
    job = "batch", "-", "--prompt", "{a}", "--url", relay.url, "--retries", 0, "--output", "out.csv"
    relay.fault = lambda body: 503 if body["messages"][0]["content"] == "lamp" else None
    assert thinkstrict(*job, stdin=b"a\nlamp\ndesk").returncode == 3
    relay.fail_first()
    relay.bodies.clear()
    assert (thinkstrict(*job, stdin=b"a\nlamp\ndesk").returncode, relay.prompts) == (0, ["lamp"])
    assert [line[:9] for line in Path("out.csv.jsonl").read_text().splitlines()] == ['{"row": 1', '{"row": 2']


def test_a_rerun_with_nothing_to_ask_loads_no_model(thinkstrict, small_model, monkeypatch):
    save({"a.txt": "Ice", "b.odt": "x"})
    job = "extract", "inbox", "--choice", "hot", "--choice", "cold", "--model", small_model, "--output", "out.csv"
    assert thinkstrict(*job, "--threads", 1).returncode == 3
    assert fingerprint(small_model) in Path("out.csv.run.json").read_text()
    monkeypatch.setattr("thinkstrict.load", None, raising=False)
    assert "1 of 2 files answered, 1 failed" in thinkstrict(*job).stderr


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("")], ids=["gone", "empty"])
def test_a_table_whose_run_is_gone_is_not_overwritten(office, spoil):
    spoil(office.beside(".jsonl"))
    assert ("its edits can't be told" in office.refusal(), office.asked) == (True, False)


def test_a_table_with_only_its_lines_beside_it_still_gives_its_edits(office):
    office.type(B3="Dorn", K1="mine")
    for ending in (".run.json", ".shown.json"):
        office.beside(ending).unlink()
    office.run()
    assert (office.labels(), office.asked) == ({"d.txt": {"seller": "Dorn"}}, False)


def test_corrections_are_taken_from_the_table_again_if_their_file_is_lost(office):
    office.type(B3="Dorn")
    office.run()
    office.beside(".labels.jsonl").unlink()
    assert (office.run()["d.txt"].value["seller"], office.labels()) == ("Dorn", {"d.txt": {"seller": "Dorn"}})
    office.beside(".labels.jsonl").write_text("")
    assert (office.run()["d.txt"].value["seller"], office.column("seller")[1]) == ("Nobody", "Nobody")


def test_every_flag_goes_into_the_digest_as_it_did_in_the_release(thinkstrict, server):
    flags = "--choice lamp --choice desk --prefill l --no-think --budget 0 --max-tokens 50 --temperature 0 --seed 7"
    flags += " --confidence --grounded --no-settle --no-schema-in-prompt --repairs 1 --parallel 2 --retries 1"
    job = "batch", "-", "--prompt", "{text}", "--system", "Be exact.", "--url", server.url, *flags.split()
    assert json.loads(thinkstrict(*job, stdin=b"text\nlamp").stdout)["job"] == "6d0bce0b6a2b0d07"


@CSV
def test_a_faulty_schema_does_not_become_the_runs(office):
    with pytest.raises(ArgumentError, match=r"^schema: .*type must be"):
        office.run(schema={"type": "strng"}, redo=True)
    office.run()
    assert not office.asked


@pytest.mark.parametrize("lock", ["~${}", ".~lock.{}#"])
def test_a_table_that_is_open_in_a_spreadsheet_waits(office, lock):
    (path := Path(lock.format(office.output))).touch()
    save(NEXT_WEEK)
    assert "it is open in a spreadsheet" in office.refusal()
    office.type(B3="Dorn")
    path.unlink()
    office.run()
    assert (office.asked, office.column("seller")) == (False, ["Abel", "Huber", "Cato", "Dorn", "Fink"])


def test_an_edit_that_is_saved_at_the_last_moment_is_kept_and_no_second_run_gets_in(office, monkeypatch):
    fsync, refusals, edits = os.fsync, [], ["Dorn"]

    def meddle(descriptor):
        with pytest.raises(RunError, match="another batch is writing") as raised:
            Run(office.output)
        refusals.append(raised)
        if edits and list(Path().glob(f".{office.output}????????????????.draft")):
            office.type(B3=edits.pop())
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", meddle)
    save(NEXT_WEEK)
    office.run()
    assert (len(refusals) > 3, office.column("seller")) == (True, ["Abel", "Huber", "Cato", "Dorn", "Fink"])


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_at_any_write_loses_nothing_and_invents_no_correction(office, folder, monkeypatch, fault):
    """For a kill, the folder is copied as it is at that moment, since no clean-up would run."""
    office.run(["inbox/b.txt"])
    office.type(B3="Dorn", K1="mine", K2="x")
    office.output = office.output.absolute()
    shutil.copytree(folder, start := folder.with_name(f"{folder.name}-start"))
    options, fsync = {"prompt": "Read loudly.", "redo": True, "paths": "inbox/b.txt"}, os.fsync
    for moment in itertools.count():
        shutil.copytree(start, here := folder / str(moment))
        monkeypatch.chdir(here)
        office, writes = Office(office.server, office.output.name), itertools.count()

        def fail(descriptor, writes=writes, moment=moment, here=here):
            if next(writes) < moment:
                return fsync(descriptor)
            if fault == "kill" and not Path(f"{here}-killed").exists():
                shutil.copytree(here, f"{here}-killed")
            raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail)
            try:
                office.run(**options)
                break
            except RunError as error:
                assert "can't be written: No space left" in str(error)
        monkeypatch.chdir(f"{here}-killed" if fault == "kill" else here)
        office.run(**options)
        assert (office.column("seller"), office.column("mine")[0]) == (["HUBER", "Dorn", "Fink"], "x"), moment
        assert (office.labels(), list(Path().glob(".*.draft"))) == ({"d.txt": {"seller": "Dorn"}}, []), moment
    assert moment >= 6
