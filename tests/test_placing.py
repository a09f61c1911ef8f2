from thinkstrict.documents.document import Document, Page, Word, Words
from thinkstrict.placing import Shown, placed
from thinkstrict.replies import Evidence, Field

WORDS = (Word(0, 3, (0.1, 0.2, 0.3, 0.25)), Word(4, 7, (0.4, 0.2, 0.5, 0.3), sureness=0.5))
DOCUMENT = Document((Page("Cover", 1), Page("For Ada", 2, words=Words.of(WORDS))))
SECOND_PAGE = Shown("a.pdf", DOCUMENT, at=100, start=7, end=14)


def test_a_passage_holds_only_its_own_offsets():
    assert [SECOND_PAGE.holds(each) for each in (99, 100, 106, 107)] == [False, True, True, False]


def test_evidence_moves_from_the_message_to_the_file():
    field = placed(Field(0.9, Evidence(0, 100, 103, "For")), SECOND_PAGE)
    assert field == Field(0.9, Evidence(None, 7, 10, "For", "a.pdf", 2, (0.1, 0.2, 0.3, 0.25)))


def test_the_least_sure_word_lowers_the_confidence():
    assert placed(Field(0.9, Evidence(0, 100, 107, "For Ada")), SECOND_PAGE).confidence == 0.45
