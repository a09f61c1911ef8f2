"""Which examples an input is shown, and how much of each."""

import pytest

from thinkstrict.examples.choosing import CHOSEN, ExampleSet
from thinkstrict.examples.example import Example, size_of
from thinkstrict.examples.excerpts import excerpt

FILLER = [Example(f"Parcel {n} has still not come, and I have waited a week", f"late {n % 9}") for n in range(100)]
TERMS = "\n".join(f"Clause {letter}: the goods stay ours until they are paid for in full." for letter in "ABCDEFGHIJ")
INVOICE = f"""Huber GmbH
Invoice number:
R-17
Qty | Article | Amount
2 | Lamp | 20,00
1 | Desk | 70,00
2 | Rug | 6,00
1 | Pen | 4,00
{TERMS}
Total | 100,00
Page 1 of 2"""
ITEMS = [{"name": name, "count": count} for name, count in [("Lamp", 2), ("Desk", 1), ("Rug", 2), ("Pen", 1)]]


def test_a_small_set_is_the_same_for_every_input():
    examples = ExampleSet(FILLER[:20])
    assert examples.choose("Parcel 7") == examples.choose("Something else") == FILLER[:20]


@pytest.mark.parametrize(
    ("labelled", "asked"),
    [
        ("I was charged twice", "Why these double charges?"),
        ("Моя карта заблокирована", "Карту заблокировали"),
        ("我的银行卡丢了", "银行卡找不到"),
        ("บัตรของฉันหายไป", "บัตรหาย"),
        ("تم حظر بطاقتي", "بطاقتي لا تعمل"),
    ],
)
def test_the_most_alike_comes_last_in_any_script(labelled, asked):
    chosen = ExampleSet([Example(labelled, "this"), *FILLER]).choose(asked)
    assert chosen[-1].input == labelled
    assert sum(size_of(each.input + each.written) for each in chosen) <= CHOSEN


def test_one_answer_does_not_crowd_out_the_others():
    same = [Example(f"My card is lost {n}", "lost") for n in range(20)]
    chosen = ExampleSet([*FILLER, Example("My card is late", "late"), *same]).choose("My card is lost")
    assert [each.answer for each in chosen[-3:]] == ["late", "lost", "lost"]


@pytest.mark.parametrize("others", [FILLER[:3], FILLER])
def test_a_fair_choice_leaves_out_copies_and_the_whole_of_a_part(others):
    examples = ExampleSet([*others, Example("My card is lost", "lost"), Example(INVOICE, "invoice")])

    def answers(text, **options):
        return {each.answer for each in examples.choose(text, **options)}

    assert "lost" in answers("my card  is LOST!") - answers("my card  is LOST!", is_fair=True)
    assert "invoice" in answers(TERMS[30:400]) - answers(TERMS[30:400], is_fair=True)
    assert "lost" in answers("card is lost", is_fair=True)


def test_a_small_context_gets_fewer():
    assert 0 < len(ExampleSet(FILLER[:20]).choose("Parcel 7", room=50)) < 3


def test_a_long_input_is_cut_to_the_lines_of_its_values():
    cut = excerpt(Example(INVOICE, {"number": "R-17", "items": ITEMS, "total": 100, "paid": None}))
    assert cut.answer == {"number": "R-17", "items": ITEMS[:3], "total": 100, "paid": None}
    assert cut.input.split("\n") == [
        *["[…]", "Invoice number:", "R-17", "Qty | Article | Amount"],
        *["2 | Lamp | 20,00", "1 | Desk | 70,00", "2 | Rug | 6,00"],
        *["[…]", "Total | 100,00", "[…]"],
    ]
    assert excerpt(cut) == cut


def test_a_long_input_that_says_no_value_keeps_its_start():
    cut = excerpt(Example(TERMS * 50, "terms of sale"))
    assert cut.input.startswith("Clause A") and len(cut.input) < 500
