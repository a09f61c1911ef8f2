import pytest

from thinkstrict.engine.worker.settling.rule import has_settled, wait
from thinkstrict.trust.confidence import Signals
from thinkstrict.trust.fields import Evidence, Field
from thinkstrict.trust.verdict import Appraisal


def trial(text="7", *, figure=None, copied=(), lead=1.0):
    """`figure` is the confidence of a number that the messages lack, and `copied` those of strings that they have."""
    signals = tuple(Signals(written=1))
    fields = [Field(f"/{n}", each, Evidence(0, 0, 1, "a"), signals=signals) for n, each in enumerate(copied)]
    fields += [Field("/sum", figure, signals=signals)] if figure else []
    return Appraisal(text, tuple(fields), lead, frozenset(["/sum"]))


@pytest.mark.parametrize(
    ("trials", "settles"),
    [
        ([trial(figure=0.96)], True),
        ([trial(figure=0.9)], False),
        ([trial(figure=0.9)] * 2, False),
        ([trial(figure=0.6)] * 3, True),
        ([trial(figure=0.4)] * 9, False),
        ([trial(text, figure=0.9) for text in "787"], False),
        ([trial(copied=[0.9])], False),
        ([trial(copied=[0.9, 0.9, 0.9, 0.9, 0.2])], True),
        ([trial(copied=[0.5] * 5)], False),
        ([trial(copied=[0.99] * 5, figure=0.8)], False),
        ([trial(copied=[0.99] * 5, lead=0.8)], False),
    ],
)
def test_an_answer_settles_when_it_is_sure_or_steady_and_copied_fields_do_not_cover_for_a_sum(trials, settles):
    assert has_settled(trials) is settles


def test_the_next_trial_is_later_after_a_guess_and_after_a_costly_trial():
    assert wait(5, sureness=0.9) < wait(5, sureness=0.1) < wait(20, sureness=0.1)
