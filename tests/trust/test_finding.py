import random
from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.localedata import locale_identifiers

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


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("15 mg at night, 1,5 mg by day", "1.5", "1,5"),
        ("15 mg at night, 1,5 mg by day", "15 mg", "15 mg"),
        ("1,5 mg by day", "15 mg", None),
        ("1,5 mg by day", "5 mg", None),
        ("It was \u22125 °C", "-5 °C", "\u22125 °C"),
        ("It was \u22125 °C", "5 °C", None),
        ("It was 5 °C", "-5 °C", None),
        ("take .5 mg", "5 mg", None),
        ("take 1-2 pills", "12 pills", None),
        ("take 1/2 pill", "1-2 pill", None),
        ("10² m", "102 m", None),
        ("1.500 €", "1500", "1.500"),
        ("Pay 5 € now", "€5", "5 €"),
        ("Pay 5 € or $", "$5", None),
        ("19 of them, in %", "19%", None),
        ("under 5 mg, <", "<5 mg", None),
        ("Blood group A+", "A-", None),
        ("Blood group A+", "A", None),
        ("En- hancing im-\nprovement", "Enhancing improvement", "En- hancing im-\nprovement"),
        ("Rated BBB- today", "bbb-", "BBB-"),
        ("We use C# and C++", "c++", "C++"),
        ("Call 555-0142", "555 0142", "555-0142"),
        ("NO.2,4,6 JALAN KPB 6,\n43300", "No. 2, 4, 6 Jalan KPB 6 43300", "NO.2,4,6 JALAN KPB 6,\n43300"),
        ("Nougat 250 200,00", "Nougat 250", "Nougat 250"),
    ],
)
def test_a_text_is_found_only_with_the_signs_and_separators_that_give_it_its_meaning(text, value, passage):
    assert found(text, value) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("IBAN de89 3704 0044", "DE8937040044", "de89 3704 0044"),
        ("Box 7, 123 45 Lund", "12345", "123 45"),
        ("Call (030) 555-0142", "0305550142", "030) 555-0142"),
        ("Invoice INV-12345", "INV-1234", None),
        ("Mail Anna.Berg@example.com.", "anna.berg@example.com", "Anna.Berg@example.com"),
        ("Mail anna.berg@example.com", "berg@example.com", None),
        ("Mail anna.berg@example.com.au", "anna.berg@example.com", None),
        ("Mail annaberg@example.com", "anna.berg@example.com", None),
        ("Total 12 €", "EUR", "€"),
        ("Total 12 euros", "EUR", "euros"),
        ("Total 12 €", "USD", None),
    ],
)
def test_a_code_is_found_up_to_the_spaces_and_case_that_its_pattern_drops(text, value, passage):
    assert found(text, value, is_code=True) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("CHF 1'234,50", "1234.5", "1'234,50"),
        ("Summe 3 920,75", "3920.75", "3 920,75"),
        ("Summe 3 920,75", "920.75", None),
        ("Summe 3 920,75", "3", None),
        ("86,55 173,10", "173.1", "173,10"),
        ("-250.00", "250", None),
        ("-250.00", "-250", "-250.00"),
        ("Balance \u2212€250", "-250", "\u2212€250"),
        ("Rounding 0.02- in all", "-0.02", "0.02-"),
        ("Total 250.00", "-250", None),
        ("pages 251-264 of INV-7", "264", "264"),
        ("1.500 €", "1.5", None),
        ("1.500 €", "1500", "1.500"),
        ("2,000 Stk zu 12,50", "2", "2,000"),
        ("1.500 kg at 12.50", "1500", None),
        ("Bolts,3,4.50", "4.5", "4.50"),
        ("on 2031-08-17", "8", None),
        ("on 17.08.2031", "2031", "2031"),
        ("version 1.2.3", "1.2", None),
        ("twenty-one", "20", None),
        ("twenty-one", "1", None),
        ("two hundred and five guests", "5", None),
        ("two hundred and five guests", "200", None),
        ("two hundred and five guests", "205", "two hundred and five"),
        ("between two and five guests", "5", "five"),
        ("it was minus five outside", "5", None),
        ("pour vingt et un jours de plus", "20", None),
        ("一共二十一个人", "20", None),
    ],
)
def test_part_of_a_number_is_no_evidence(text, value, passage):
    assert found(text, Decimal(value)) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("Payment is due on receipt.", 2, None),
        ("Total due 12.50", 2, None),
        ("We paid once, in cash.", 11, None),
        ("Un tavolo per due, grazie", 2, "due"),
        ("Vi är åtta personer i kväll", 8, "åtta"),
        ("A hotel got this message on Tuesday. Read it.\n\nBitte zwei Zimmer für morgen", 2, "zwei"),
    ],
)
def test_a_numbers_word_counts_only_in_the_texts_own_language(text, value, passage):
    assert found(text, Decimal(value)) == passage


@pytest.mark.parametrize(
    ("text", "value", "passage"),
    [
        ("den 17 augusti 2031", "2031-08-17", "17 augusti 2031"),
        ("2031 m. rugpjūčio 17 d.", "2031-08-17", "2031 m. rugpjūčio 17"),
        ("17 people came in August 2031", "2031-08-17", None),
        ("Faktura byla vystavena dne 17. listopadu 2031", "2031-10-17", None),
        ("on 17.08.2031", "17/08/2031", "17.08.2031"),
        ("am 17.08.2031", "17:08", None),
        ("am 17.08.2031", "08:20", None),
        ("on 2031-08-17 10 people", "17:10", None),
        ("am 17.08.2031", "2031-08-17T14:30:00Z", None),
        ("am 17.08.2031", "2031-08-17T00:00:00Z", "17.08.2031"),
        ("14:30 on 17 August 2031", "2031-08-17T14:30:00Z", "14:30 on 17 August 2031"),
        ("for 4 17:10", "17:10", "17:10"),
    ],
)
def test_a_date_and_a_time_are_evidence_only_for_themselves(text, value, passage):
    assert found(text, value) == passage


@pytest.mark.parametrize("style", ["long", "full"])
def test_a_date_is_found_as_each_of_cldrs_languages_writes_it(style):
    rng = random.Random(0)
    written = {}
    for language in sorted(each for each in locale_identifiers() if "_" not in each and each != "root"):
        day = date(2031, rng.randint(1, 12), rng.randint(13, 28))
        written[language] = (day.isoformat(), format_date(day, style, language))
    assert {name: text for name, (value, text) in written.items() if not found(text, value)} == {}
