import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkstrict.documents.document import Document, Page, Word, Words
from thinkstrict.documents.layout.page import Printed, lay_out


def words_at(column, line, text, sureness=None):
    """On a typewriter's grid, with a font of 10 points."""
    for found in re.finditer(r"\S+", text):
        x, follows = 6 * (column + sum(found.span()) / 2), found.start() > 0
        yield Printed(found[0], x, 12 * line, 6 * len(found[0]), 10, 0, follows, sureness)


def drawn(*cells):
    """Each is a column, a line and a text, in the order of drawing."""
    return lay_out([word for cell in cells for word in words_at(*cell)], None).text


def scanned(page):
    cells = [
        (found.start(), line, found[0], 1.0)
        for line, text in enumerate(page.split("\n"))
        for found in re.finditer(r"\S+( \S+)*", text)
    ]
    return drawn(*cells)


def test_a_row_whose_cells_wrap_or_stand_lower_is_one_line():
    header = [(0, 0, "Item"), (16, 0, "Qty"), (24, 0, "Price"), (34, 0, "Sum")]
    first = [(0, 2, "Oak table with"), (0, 3, "two drawers"), (16, 2, "2"), (24, 2, "4.00"), (34, 2, "8.00")]
    second = [(0, 5, "Chair"), (16, 5, "1"), (24, 5, "3.00"), (34, 5.9, "3.00")]
    assert drawn(*header, *first, *second).split("\n")[1:] == [
        "Oak table with two drawers | 2 | 4.00 | 8.00",
        "Chair | 1 | 3.00 | 3.00",
    ]


def test_a_value_is_not_moved_up_to_the_lines_that_were_drawn_before_its_own():
    cells = [(0, 0, "Thank you for your order"), (0, 1, "Total"), (26, 1, "19.00")]
    assert drawn(*cells) == "Thank you for your order\nTotal | 19.00"


def test_labels_and_their_texts_stay_together_when_drawn_column_by_column():
    cells = [(0, 0, "Name"), (0, 1, "Town"), (0, 2, "Role"), (20, 0, "Ada"), (20, 1, "10115 Berlin"), (20, 2, "Clerk")]
    assert drawn(*cells) == "Name | Ada\nTown | 10115 Berlin\nRole | Clerk"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (
            "Huber GmbH        Invoice no: 4711\nAm Markt 3        Date: 3 May\n80331 Munich      Terms: net",
            "Huber GmbH\nAm Markt 3\n80331 Munich\n\nInvoice no: 4711\nDate: 3 May\nTerms: net",
        ),
        (
            "The tenant shall keep the    and shall give it back as\n"
            "premises in good repair,     clean as it was when the\n"
            "and shall pay the rent       lease began, or else pay.",
            "The tenant shall keep the\npremises in good repair,\nand shall pay the rent\n\n"
            "and shall give it back as\nclean as it was when the\nlease began, or else pay.",
        ),
        (
            "Rent       900.00             100.00\nRefund              900.00   1000.00",
            "Rent | 900.00 | | 100.00\nRefund | | 900.00 | 1000.00",
        ),
        ("Total ..........   19.00", "Total ... | 19.00"),
    ],
    ids=["an address beside labels", "two columns", "a table with no header", "a leader"],
)
def test_a_scan_is_laid_out_from_places_alone(page, text):
    assert scanned(page) == text


WORDS = st.builds(
    Printed,
    st.sampled_from(["Total", "12.50", "7", "Name:", "[x]", "80331", "Munich", "שלום", "and", "well-"]),
    st.integers(0, 30).map(lambda step: 12.0 * step),
    st.integers(0, 16).map(lambda step: 6.0 * step),
    st.sampled_from([0.0, 5.0, 20.0, 90.0]),
    st.sampled_from([6.0, 10.0, 10.0, 24.0]),
    st.sampled_from([0.0] * 6 + [0.1, math.pi / 2, -math.pi]),
    st.booleans(),
    st.sampled_from([None, None, None, 0.5]),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(WORDS, min_size=20, max_size=50))
def test_every_word_is_written_once_where_its_offsets_say(printed):
    text, words, _ = lay_out(printed, (360, 100))
    assert sorted(text[word.start : word.end].strip(":") for word in words) == sorted(
        word.text.strip(":") for word in printed
    )
    assert "  " not in text


def test_a_passage_has_the_box_and_the_sureness_of_the_words_that_it_touches():
    words = [Word(0, 2, (0.1, 0.1, 0.2, 0.2), 0.5), Word(3, 6, (0.3, 0.1, 0.4, 0.3)), Word(7, 8, None, 0.8)]
    document = Document((Page("first", 1), Page("to pay 7", 2, words=Words.of(words))))
    assert document.place(8, 11) == {"page": 2, "box": (0.1, 0.1, 0.4, 0.3)}
    assert document.place(9, 15) == {"page": 2, "box": (0.3, 0.1, 0.4, 0.3)}
    assert [document.sureness(*span) for span in ((0, 5), (0, 8), (9, 14), (9, 15))] == [1, 0.5, 1, 0.8]
