"""Long documents, mails with several attachments, and rows of pages, with a model that reads each part perfectly."""

import functools
import json
import re
from dataclasses import replace
from pathlib import Path

import openpyxl
import pypdfium2
import pytest

import thinkstrict
from scripts.benchmarks.harness.files import as_mail, as_pdf
from tests.pictures import noise, saved
from tests.scripted import Continues
from thinkstrict.documents.document import Document, Page
from thinkstrict.extraction.parts import Room, divided

TOTAL = thinkstrict.fields("total number")
FILLER = "The supplier shall deliver the goods on time and in good order.\n\n"


def last_total(prompt):
    return {"total": json.loads(["null", *re.findall(r"Total (\d+)", prompt)][-1])}


@pytest.fixture
def extract(server, folder):
    """`reads` gives the answer to a prompt. `extract.prompts` has those that the model was last given."""

    def run(paths, schema=TOTAL, reads=last_total, **options):
        @functools.cache
        def answer(prompt):
            run.prompts.append(prompt)
            return Continues(json.dumps(reads(prompt)))

        def script(words, tokens, slot):
            prompt = b"".join(words.pieces[token] for token in tokens).partition(b"<|im_start|>assistant")[0]
            return answer(prompt.decode())(words, tokens, slot)

        run.prompts, server.backend.script = [], script
        return list(server.model.extract(paths, schema, think=False, schema_in_prompt=False, **options))

    return run


def test_a_list_of_equal_lines_neither_gains_nor_loses_an_item(extract):
    kinds = ["taxi", "taxi", "meal"] * 10
    Path("a.txt").write_text("".join(f"- {kind.upper()}X, {'booked to sales, ' * 7}\n" for kind in kinds))
    schema = {"type": "array", "items": {"enum": ["taxi", "meal"]}}
    [result] = extract("a.txt", schema, lambda prompt: re.findall(r"- (\w+)x,", prompt.lower()))
    assert (result.answer, result.flags, "parts" in result.notes[0]) == (kinds, {}, True)


def test_parts_that_disagree_flag_the_row_until_a_person_settles_it(extract):
    Path("a.txt").write_text(f"Total 119\n\n{FILLER * 70}Total 238")
    for _ in range(2):
        [result] = extract("a.txt", output="out.xlsx")
        assert result.check == ["total"]
        assert re.fullmatch(r"total differs: (119|238) in part \d, (119|238) in part \d", result.flags["/total"])
        assert sum(note.count("119") + note.count("238") for note in result.notes) == 2
    (book := openpyxl.load_workbook("out.xlsx"))["answers"]["B2"] = 357
    book.save("out.xlsx")
    [result] = extract("a.txt", output="out.xlsx")
    assert (result.value, result.check, extract.prompts) == ({"total": 357}, [], [])


def texts_of_parts(pages, room):
    document = Document(tuple(pages))
    return [part.text(document.text) for part in divided(document, range(len(pages)), room)]


@pytest.mark.parametrize(
    ("header", "row"), [("| Lot | Due |\n| --- | --- |\n", "| L{} | 7 |\n"), ("Lot | Due\n", "L{} | 7,50 €\n")]
)
def test_a_tables_header_goes_once_with_each_part_though_only_its_first_page_has_it(header, row):
    rows = ["".join(map(row.format, range(start, start + 40))) for start in (0, 40)]
    texts = texts_of_parts([Page(f"Account | Abel | open\n{header}{rows[0]}Page 1"), Page(rows[1])], Room(200))
    assert len(texts) > 4
    assert all(text.count(header) == 1 for text in texts)
    assert all(text.startswith(header) for text in texts[1:])
    assert {*re.findall(r"L(\d+)", "".join(texts))} == set(map(str, range(80)))


def test_each_picture_is_shown_once_with_its_own_text():
    pages = [Page(f"page {number}", number, is_picture=number != 2) for number in range(1, 6)]
    document = Document(tuple(pages))
    parts = divided(document, range(5), Room(1000, 2))
    assert [[page.number for page in part.pictures] for part in parts] == [[1, 3], [4, 5]]
    assert [part.text(document.text) for part in parts] == ["page 1\n\npage 2\n\npage 3", "page 4\n\npage 5"]


@pytest.fixture
def mail(folder):
    attachments = {"A-1.pdf": as_pdf("Total 119"), "B-2.pdf": as_pdf("Cover", "Total 238")}
    Path("m.eml").write_bytes(as_mail("Both attached.", attachments=attachments))
    return "m.eml"


def test_a_mail_with_two_invoices_is_flagged_with_both(extract, mail):
    [result] = extract(mail)
    assert all(each in result.flags["/total"] for each in ("119 in A-1.pdf", "238 in B-2.pdf"))


def test_per_attachment_each_is_a_row_that_has_the_mails_own_text(extract, mail):
    first, second = extract(mail, per="attachment")
    assert [(each.input["attachment"], each.value["total"]) for each in (first, second)] == [
        ("A-1.pdf", 119),
        ("B-2.pdf", 238),
    ]
    assert [("Both attached." in each, each.count("Total")) for each in extract.prompts] == [(True, 1)] * 2
    found = second.fields["/total"].evidence
    assert (found.file, found.page, found.text) == ("m.eml", 2, "238")


def test_rows_of_pages_resume_keep_their_corrections_and_follow_their_file(extract):
    def rows(name, **options):
        results = extract([name, "b.txt"], **{"output": "out.xlsx", "per": "page"} | options)
        table = [row[:2] for row in openpyxl.load_workbook("out.xlsx")["answers"].values][1:]
        assert {(each.name, each.value["total"]) for each in results} <= set(table)
        return dict(table)

    Path("a.pdf").write_bytes(as_pdf(*(f"Total {number}" for number in range(1, 11))))
    Path("b.txt").write_text("Total 50")
    pages = {f"a.pdf, page {number}": number for number in range(1, 11)}
    assert list(rows("a.pdf").items()) == [*pages.items(), ("b.txt", 50)]
    (book := openpyxl.load_workbook("out.xlsx"))["answers"]["B4"] = 33
    book.save("out.xlsx")
    assert (rows("a.pdf")["a.pdf, page 3"], extract.prompts) == (33, [])
    Path("a.pdf").rename("c.pdf")
    assert (len(table := rows("c.pdf")), table["c.pdf, page 3"], extract.prompts) == (11, 33, [])
    label = json.loads(Path("out.xlsx.labels.jsonl").read_text())
    assert (label["file"], label["page"], label["answer"]) == ("c.pdf", 3, {"total": 33})
    Path("c.pdf").write_bytes(as_pdf("Total 7"))
    assert rows("c.pdf") == {"b.txt": 50, "c.pdf, page 1": 7, "c.pdf, page 3": 33}
    with pytest.raises(thinkstrict.RunError, match="per was 'page'"):
        rows("c.pdf", per="file")
    assert rows("c.pdf", per="file", redo=True) == {"b.txt": 50, "c.pdf": 7, "c.pdf, page 3": 33}


@pytest.mark.slow
def test_a_page_that_was_not_read_flags_its_file_or_fails_its_own_row_unless_the_model_sees_it(
    extract, server, monkeypatch
):
    pdf = pypdfium2.PdfDocument(as_pdf("Total 119"))
    pdf.import_pages(pypdfium2.PdfDocument(saved(noise(size=(200, 200)), "PDF")))
    pdf.save("a.pdf")
    assert [(each.value, each.check) for each in extract("a.pdf")] == [({"total": 119}, [])]
    monkeypatch.setattr(server.engine, "info", replace(server.engine.info, sees=False))
    [whole] = extract("a.pdf")
    assert (whole.value, whole.check, whole.flags[""][:7]) == ({"total": 119}, ["answer"], "page 2 ")
    first, second = extract("a.pdf", per="page")
    assert (first.check, second.error) == ([], whole.flags[""])


def test_a_file_that_cannot_be_read_is_one_row_until_it_has_pages(extract):
    Path("a.pdf").write_bytes(b"%PDF-1.4")
    assert [(each.name, bool(each.error)) for each in extract("a.pdf", per="page", output="o.jsonl")] == [
        ("a.pdf", True)
    ]
    Path("a.pdf").write_bytes(as_pdf("Total 1", "Total 2"))
    extract("a.pdf", per="page", output="o.jsonl")
    assert [json.loads(line)["input"]["page"] for line in Path("o.jsonl").read_text().splitlines()] == [1, 2]


def test_only_the_passages_that_bear_on_the_fields_are_sent_and_evidence_is_in_the_whole_text(extract):
    Path("a.txt").write_text(text := f"Supply agreement\n\n{FILLER * 100}Total 238\n\n{FILLER * 100}")
    [result] = extract("a.txt", passages=True)
    [prompt], found = extract.prompts, result.fields["/total"].evidence
    assert ("Supply agreement" in prompt, len(prompt) < len(text) / 3) == (True, True)
    assert (text[found.start : found.end], result.notes[0][:23]) == ("238", "only passages were read")


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ("goods[]", {"goods": []}),
        ("Lieferant, Vertragsstrafe bool", {"Lieferant": None, "Vertragsstrafe": False}),
        ("supplier, goods, buyer", {"supplier": "The supplier", "goods": "the goods", "buyer": None}),
        ("goods integer", {"goods": 120}),
    ],
    ids=["a list", "another language", "an absent field that is never named", "a count"],
)
def test_the_whole_document_is_read_where_passages_could_be_wrong(extract, fields, answer):
    Path("a.txt").write_text(f"{FILLER * 110}The end.")
    [result] = extract("a.txt", thinkstrict.fields(fields), lambda _: answer, passages=True)
    assert ("The end." in "".join(extract.prompts), "passages" in "".join(result.notes)) == (True, False)


def test_a_faulty_schema_is_refused_before_passages_are_chosen_by_it(extract):
    Path("a.txt").write_text(FILLER * 110)
    with pytest.raises(thinkstrict.ArgumentError, match="properties"):
        extract("a.txt", {"type": "object", "properties": ["total"]}, passages=True)
