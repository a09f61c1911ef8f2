import pytest

from thinkstrict.ranking import Ranking

TEXTS = [
    "The laws of Ohio govern it.",
    "Eine Haftpflichtversicherung",
    "本合同适用中国法律",
    "Договором аренды",
    "Échéance",
    "…",
]


@pytest.mark.parametrize(
    ("query", "index"), [("governing_law", 0), ("Versicherung", 1), ("法律", 2), ("ДОГОВОР", 3), ("echeance", 4)]
)
def test_a_word_is_found_in_its_other_forms_in_any_script(query, index):
    assert [at for at, score in enumerate(Ranking(TEXTS).scores(query)) if score] == [index]


@pytest.mark.parametrize(("texts", "query"), [([], "a"), (["", "?"], "a"), (TEXTS, ""), (TEXTS, "zzz")])
def test_with_nothing_in_common_every_score_is_zero(texts, query):
    assert Ranking(texts).scores(query) == [0] * len(texts)
