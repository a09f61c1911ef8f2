import sys
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFilter
import pytest

from tests.documents.pages import BILL, ink_shares, printed
from tests.pictures import saved
from thinkstrict.documents import ocr
from thinkstrict.documents.document import Document, DocumentError
from thinkstrict.documents.pictures import read_embedded, read_picture

needs_ocr = pytest.mark.skipif(not ocr.is_installed(), reason="the extra `ocr` is not installed")
slow = pytest.mark.slow


def turned(degrees):
    return printed().rotate(degrees, PIL.Image.Resampling.BICUBIC, expand=True, fillcolor="white")


def with_exif(format):
    (exif := PIL.Image.Exif())[0x0112] = 6
    return saved(turned(90), format, exif=exif)


@needs_ocr
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(with_exif("JPEG"), id="JPEG, turned by EXIF"),
        pytest.param(saved(turned(205)), id="PNG, upside down and skewed"),
        pytest.param((Path(__file__).parent / "files" / "turned.heic").read_bytes(), id="HEIC"),
        pytest.param(with_exif("TIFF"), id="TIFF, turned by EXIF", marks=slow),
        pytest.param(saved(turned(-90), "WEBP"), id="WebP, turned", marks=slow),
        pytest.param(saved(printed().resize((320, 65)), "TIFF", dpi=(204, 98)), id="a fax", marks=slow),
        pytest.param(saved(turned(4), "BMP"), id="BMP", marks=slow),
        pytest.param(saved(printed(), "AVIF"), id="AVIF", marks=slow),
    ],
)
def test_a_photo_is_read_and_drawn_upright_under_its_boxes(data):
    document = read_picture(data)
    assert (document.text, document.unread) == (BILL, ())
    assert ink_shares(document, BILL)[0] > 0.95
    assert 0.1 < ink_shares(document, "1,237.60")[0] < 0.5
    assert document.place(0, 8)["box"][0] < document.place(9, 16)["box"][0]


@needs_ocr
def test_each_page_of_a_tiff_is_read_and_a_blank_one_is_no_loss():
    pages = [printed(text).convert("1", dither=0) for text in ("First page", "", "Third page")]
    document = read_picture(saved(pages[0], "TIFF", save_all=True, append_images=pages[1:], compression="group4"))
    assert [page.text for page in document.pages] == ["First page", "", "Third page"] and not document.unread
    assert ink_shares(document, "Third page")[0] > 0.95


@needs_ocr
def test_a_blurred_photo_flags_the_row():
    assert "OCR could" in read_picture(saved(printed().filter(PIL.ImageFilter.GaussianBlur(5)))).unread[0]


def line(text, places, sureness=None):
    """As the model gives it: 400 pixels by 20, with a place for each character that is not a space."""
    corners = np.array([[0, 0], [400, 0], [400, 20], [0, 20]], dtype=float)
    return ocr.Line(corners, text, sureness or [1.0] * len(text), [place / 40 for place in places])


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (line("155.90", [1, 5, 6, 7, 8, 9]), ["1", "55.90"]),
        (line("152. 00", [1, 2, 3, 4, 5, 6]), ["152.00"]),
        (line("RMO.00", range(6), [1, 1, 0.7, 1, 1, 1]), ["RM0.00"]),
        (line("AB0CD", range(5)), ["AB0CD"]),
    ],
)
def test_the_places_of_the_letters_and_their_neighbours_mend_what_the_model_wrote(read, words):
    assert [word.text for word in ocr.recognised([read]).words] == words


def test_a_word_is_as_sure_as_its_least_sure_letter():
    found = ocr.recognised([line("to pay", [1, 2, 4, 5, 6], [1, 1, 0.1, 1, 0.7, 0.9])])
    assert [word.sureness for word in found.words] == [1, 0.7]


def test_without_ocr_a_photo_gives_the_command_and_keeps_its_picture(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    document = read_picture(data := saved(printed()))
    assert document.unread == ("the picture needs OCR, which is not installed; run: pip install 'thinkstrict[ocr]'",)
    assert document.pages[0].is_picture and document.pages[0].draw().data == data


@needs_ocr
def test_a_pasted_picture_gives_words_with_no_boxes_and_a_logo_gives_nothing():
    document = read_embedded(saved(printed()))
    assert document.text == BILL and document.place(0, 8) == {"page": None, "box": None}
    assert read_embedded(saved(printed("ACME Ltd"))) == read_embedded(saved(printed(size=(48, 48)))) == Document()


def test_a_damaged_picture_fails_as_a_file_and_flags_the_row_when_pasted():
    data = saved(printed(), "JPEG")[:1000]
    with pytest.raises(DocumentError, match="is a damaged image"):
        read_picture(data)
    assert read_embedded(data).unread[0].startswith("a picture is a damaged image")
