from decimal import Decimal

import pytest

from thinkstrict.trust.finding import Finder
from thinkstrict.trust.sources import Source, Sources


def found(text, value, is_code=False):
    sources = Sources([Source(0, text), Source("system", "nothing here")])
    passages = sorted(Finder(sources).find(value, is_code=is_code), key=lambda each: each.is_loose)
    evidence = sources.evidence(*passages[0][:2]) if passages else None
    assert not evidence or (evidence.place, text[evidence.start : evidence.end]) == (0, evidence.text)
    return evidence and evidence.text


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("From ACME  Tools\r\nLtd., Leeds", "Acme Tools Ltd.", "ACME  Tools\r\nLtd."),
        ("😀 at Cafe\u0301 Rouge", "café rouge", "Cafe\u0301 Rouge"),
        ("a cafe\u0301.", "Café", "cafe\u0301"),
        ("Die Straße ist lang", "STRASSE", "Straße"),
        ("the ﬁrst of\u00adfice", "first office", "ﬁrst of\u00adfice"),
        ("an inter-\nnational call", "international", "inter-\nnational"),
        ("ＡＢＣ株式会社の請求書", "ABC株式会社", "ＡＢＣ株式会社"),
        ("서울에서 만나요", "서울", "서울"),
        ("Заказ для ИВАНА Петрова", "ивана петрова", "ИВАНА Петрова"),
        ("Total: 5 €", "€", "€"),
        ("in IN, not in", "IN", "IN"),
        ("a small business", "US", None),
        ("각자", "가", None),
        ("the end", "end nothing", None),
    ],
)
def test_text_is_found_in_any_case_spacing_or_unicode_form_but_only_as_whole_words(text, value, passage):
    assert found(text, value) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("Summe 1.237,60 EUR", "1237.6", "1.237,60"),
        ("total $1,237.60.", "1237.6", "1,237.60"),
        ("soit 1\u202f237,60 €", "1237.60", "1\u202f237,60"),
        ("CHF 1'237.60", "1237.6", "1'237.60"),
        ("₹12,34,567", "1234567", "12,34,567"),
        ("المجموع ١٢٣٧٫٦٠", "1237.6", "١٢٣٧٫٦٠"),
        ("RM38.00", "38", "38.00"),
        ("a table for Four.", "4", "Four"),
        ("twenty one guests", "21", "twenty one"),
        ("für zwölf Gäste", "12", "zwölf"),
        ("大人三名", "3", "三"),
        ("refund (12.50)", "-12.5", "12.50"),
        ("just .5 kg", "0.5", ".5"),
        ("fourteen of 1.4 or 4.5 or 40 or 4,000", "4", None),
        ("someone", "1", None),
        ("12", "1E+999999", None),
    ],
)
def test_a_number_is_found_in_its_local_spellings_and_not_inside_another(text, value, passage):
    assert found(text, Decimal(value)) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("vom 17.08.2031.", "2031-08-17", "17.08.2031"),
        ("on 8/17/31 at", "2031-08-17", "8/17/31"),
        ("August 17th, 2031", "2031-08-17", "August 17th, 2031"),
        ("le 17 août 2031", "2031-08-17", "17 août 2031"),
        ("17 de agosto de 2031", "2031-08-17", "17 de agosto de 2031"),
        ("17 августа 2031 г.", "2031-08-17", "17 августа 2031"),
        ("2031年8月17日", "2031-08-17", "2031年8月17日"),
        ("17AUG2031", "2031-08-17", "17AUG2031"),
        ("the seventeenth of August", "2031-08-17", "seventeenth of August"),
        ("17.08.2030 or 17 August 2030 or 117.08.2031", "2031-08-17", None),
        ("17.08.2031 um 14:30", "2031-08-17T14:30:00Z", "17.08.2031 um 14:30"),
        ("at 5.10 p.m. today", "17:10", "5.10 p.m."),
        ("à 19h30", "19:30:00", "19h30"),
        ("at seven pm", "19:00", "seven pm"),
        ("by noon", "12:00", "noon"),
        ("at 5:10 am", "17:10", None),
    ],
)
def test_a_date_or_time_is_found_in_its_local_spellings(text, value, passage):
    assert found(text, value) == passage
