import io
import os
import zipfile

import pytest

from scripts.benchmarks.harness.files import as_docx, as_html, as_pdf
from thinkstrict.documents import pdf
from thinkstrict.documents.document import MOST_BYTES, DocumentError
from thinkstrict.documents.reading import kind_of, read_bytes, read_document

TEXT = "Müller & Co_1 *\nTotal: 1.237,60"


def read(name, data, *encoding):
    return read_document(data, kind_of(name), *encoding)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", TEXT.encode()),
        ("a.MD", b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode()),
        ("a.html", as_html(TEXT)),
        ("a.htm", as_html(TEXT).decode().replace("utf-8", "windows-1252").encode("cp1252")),
        ("a.pdf", as_pdf(TEXT)),
        ("a.docx", as_docx(TEXT)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_kind_gives_its_text(name, data):
    assert [line.strip() for line in read(name, data).text.split("\n")] == TEXT.split("\n")


def test_an_offset_in_a_pdf_has_its_page():
    document = read("a.pdf", as_pdf("one", "", "three"))
    assert [document.place(start, start + 3)["page"] for start in map(document.text.index, ("one", "three"))] == [1, 3]


def test_what_was_typed_into_a_pdf_form_is_read():
    drawing = "BT /F 9 Tf 2 2 Td (Anna Berg) Tj ET"
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Annots[4 0 R]>>",
        "<</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Anna Berg)/F 4/Rect[10 10 110 30]/AP<</N 5 0 R>>>>",
        f"<</Subtype/Form/BBox[0 0 100 20]/Resources{font}/Length {len(drawing)}>>stream\n{drawing}\nendstream",
    ]
    body = "".join(f"{number} 0 obj{each}\nendobj\n" for number, each in enumerate(objects, 1))
    assert read("a.pdf", f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()).text == "Anna Berg"


@pytest.mark.parametrize(
    ("name", "media_type", "kind"),
    [
        ("A.PDF", "application/octet-stream", "PDF"),
        ("", "Text/CSV; charset=utf-8", "CSV"),
        ("rows.csv", "application/vnd.ms-excel", "CSV"),
        ("", "text/x-log", "text"),
    ],
)
def test_a_kind_is_told_by_the_name_and_else_by_the_media_type(name, media_type, kind):
    assert kind_of(name, media_type).name == kind


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", as_pdf(TEXT)[:300], "is damaged, or is not PDF"),
        ("a.pdf", as_pdf(TEXT, password="x"), "is locked"),
        ("a.pdf", as_pdf(""), "has no text"),
        ("a.pdf", b"", "is empty"),
        ("a.docx", as_docx(TEXT)[:900], "is damaged, or is not DOCX"),
        ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1", "is locked"),
        ("a.docx", as_docx(""), "has no text"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1", "is locked"),
        ("a.xlsx", as_docx(TEXT), "is damaged, or is not XLSX"),
        ("a.msg", b"From: a", "is damaged, or is not MSG"),
        ("a.eml", b"\x89PNG\0\0", "no mail headers"),
        ("a.txt", TEXT.encode("cp1252"), "is not UTF-8"),
        ("a.txt", b"a\0b\0", "is not UTF-8"),
        ("a.odt", b"PK", "unknown kind"),
        ("a.heic", b"ftypheic", "no PNG, JPEG, WebP, GIF"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(name, data, cause):
    with pytest.raises(DocumentError, match=cause):
        read(name, data)


def test_a_file_over_a_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(DocumentError, match="limit of 200,000,000 bytes"):
        read_bytes(tmp_path / "big.txt")
    os.mkfifo(tmp_path / "pipe.txt")
    with pytest.raises(DocumentError, match="not an ordinary file"):
        read_bytes(tmp_path / "pipe.txt")
    monkeypatch.setattr(pdf, "MOST_PAGES", 2)
    with pytest.raises(DocumentError, match="limit of 2 pages"):
        read("a.pdf", as_pdf("a", "b", "c"))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = MOST_BYTES + 1
    with pytest.raises(DocumentError, match="bytes, unpacked"):
        read("a.docx", file.getvalue())
