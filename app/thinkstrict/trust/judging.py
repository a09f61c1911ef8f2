"""Gives each field its evidence and its confidence."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal

from grammars.cursor import below
from thinkstrict.trust import absence, confidence
from thinkstrict.trust.absence import Candidate
from thinkstrict.trust.arithmetic import worked_out
from thinkstrict.trust.chances import Chances, Distribution
from thinkstrict.trust.fields import Field
from thinkstrict.trust.finding import Finder
from thinkstrict.trust.folding import letters
from thinkstrict.trust.placing import Placement, place
from thinkstrict.trust.turns import left_behind
from thinkstrict.trust.values import Value, number_in


@dataclass(frozen=True)
class Hearing:
    """What the model showed of its mind about an answer."""

    readings: Sequence[Mapping[str, Chances]]  # as it was written and then, after a thought, as it was read again
    overruled: Mapping[str, str | None]
    thought: str | None  # None while it goes on, when a number may yet be worked out
    candidates: Mapping[str, Candidate]
    reversal: Mapping[str, float]  # the chance that a field is absent, with the keys in reverse order
    distributions: Mapping[str, Distribution]
    taught: Set[str | Decimal]  # the examples' values, each as its `likeness`


def judge(roots: list[Value], finder: Finder, hearing: Hearing, *, has_images: bool) -> dict[str, Field]:
    """With images, a value that the sources lack may still be right."""
    values = [each for root in roots for each in root.walk()]
    placement = place(roots, finder)
    named, shares = absence.named(values, finder), absence.shares(values)
    labelled = absence.labelled(values, finder, placement)
    claims = absence.claims(hearing.candidates, hearing.readings[0], finder, placement)
    ceilings = dict.fromkeys(left_behind(placement.passages, finder), confidence.LEFT_BEHIND)
    if hearing.thought is not None and not has_images:
        ceilings |= dict.fromkeys(_made_up(roots, placement, finder, hearing.thought), confidence.MADE_UP)
    borrowed = _borrowed(values, placement, hearing) if hearing.taught and not has_images else set()
    ceilings |= dict.fromkeys(borrowed, confidence.BORROWED)

    def field(pointer: str, value: Value | None) -> Field:
        passage = placement.passages.get(value) if value else None
        most = ceilings.get(value, 1.0) if value else 1.0
        if value is None or value.is_absent:
            readings = [each.get(pointer, Chances(absence=1.0)) for each in hearing.readings]
            signals = confidence.of_absence(readings, is_named=pointer in named, absent_share=shares.get(pointer, 1.0))
            if pointer in claims or pointer in hearing.reversal:
                signals = confidence.probed(signals, hearing.reversal.get(pointer), *claims.get(pointer, (0.0, 0.0)))
            most = confidence.OVERLOOKED if pointer in labelled else most
        else:
            is_unfound = not passage and not isinstance(value.scalar, bool)
            is_unquoted = is_unfound and value.is_copied and not has_images
            signals = confidence.of_value(
                [each.get(pointer, Chances()) for each in hearing.readings],
                lacks_own_evidence=is_unfound or value in placement.shared,
                is_unquoted=is_unquoted,
            )
            most = confidence.UNQUOTED if is_unquoted else most
        listed = hearing.distributions.get(pointer)
        chance = listed.probabilities[listed.chosen] if listed else confidence.confidence(signals)
        chance = min(chance, confidence.OVERRULED if pointer in hearing.overruled else most)
        evidence = finder.sources.evidence(passage.start, passage.end) if passage else None
        probabilities = listed.probabilities if listed else None
        wanted = hearing.overruled.get(pointer)
        return Field(pointer, chance, evidence, wanted, tuple(signals), probabilities, value in borrowed)

    fields = [field(each.pointer, each) for each in values if each.members is None]
    fields += [field(below(each.pointer, key), None) for each in values for key in each.left_out]
    return {each.pointer: each for each in fields}


def likeness(value: str | Decimal) -> str | Decimal:
    """What two spellings of one value share."""
    number = number_in(value) if isinstance(value, str) else value
    return letters(str(value)) if number is None else number


def _borrowed(values: list[Value], placement: Placement, hearing: Hearing) -> set[Value]:
    """An option is meant to be repeated, and so is a value under `"x-grounded": false`."""
    unfound = (each for each in values if each not in placement.passages and each.hold.grounded is not False)
    free = (each for each in unfound if each.hold.kind != "listed" and each.pointer not in hearing.distributions)
    given = (each for each in free if not each.is_absent)
    return {
        each for each in given if isinstance(each.scalar, str | Decimal) and likeness(each.scalar) in hearing.taught
    }


def _made_up(roots: list[Value], placement: Placement, finder: Finder, thought: str) -> set[Value]:
    """A number from a list in the schema is a choice, and one under `"x-grounded": false` is the model's own."""
    numbers = (each for root in roots for each in root.walk() if isinstance(each.scalar, Decimal))
    sought = {each for each in numbers if each.hold.kind != "listed" and each.hold.grounded is not False}
    unfound = sought - placement.passages.keys()
    return unfound - worked_out(roots, placement.passages.keys(), finder, thought) if unfound else set()
