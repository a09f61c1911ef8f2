"""Judges an answer's fields against the sources, and grounds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from grammars import Grammar, find_fault
from grammars.schema.grounding import Hold, asks_for_grounding
from thinkstrict.trust.absence import Candidate
from thinkstrict.trust.chances import Distribution, Trace
from thinkstrict.trust.confidence import REDATED, SUPPORTED, confidence_of_dropping
from thinkstrict.trust.fields import Field
from thinkstrict.trust.finding import Finder
from thinkstrict.trust.gist import may_respell
from thinkstrict.trust.grounding import ground, new_pointers
from thinkstrict.trust.judging import Hearing, judge, likeness
from thinkstrict.trust.sources import Source, Sources
from thinkstrict.trust.values import Format, Value, number_in, read_values
from thinkstrict.trust.years import with_their_years

_MOST_NAMED = 12


@dataclass(frozen=True)
class Written:
    """An answer that has ended. Its texts include a prefill."""

    as_written: bytes
    text: bytes  # with its keys in the declared order
    sent: bytes  # the start of `text` that the client has already
    is_whole: bool
    overruled: dict[str, str | None]
    traces: tuple[Trace, ...]  # as it was written and then, after a thought, as it was read again
    thought: str | None = None  # None for a trial, while the thought goes on
    # For absent fields: the answer again, up to a value that the model was made to give there; and the chance that the
    # field is absent when the keys come in reverse order.
    probes: Mapping[str, tuple[bytes, Trace]] = field(default_factory=dict)
    reversal: Mapping[str, float] = field(default_factory=dict)
    distributions: Mapping[str, Distribution] = field(default_factory=dict)  # for enums, choices and booleans


class Verdict(NamedTuple):
    text: bytes
    fields: tuple[Field, ...]
    overruled: dict[str, str | None]
    notes: tuple[str, ...] = ()


class Appraisal(NamedTuple):
    """A trial answer as it would be sent now."""

    text: str
    fields: tuple[Field, ...]
    lead: float  # the chance of the text before a call's arguments, which names the tool
    figures: frozenset[str]  # the pointers of its numbers and booleans


class Judge:
    """It serves all the answers of one request, so that the sources are indexed once."""

    def __init__(
        self,
        grammar: Grammar,
        format: Format,
        sources: Sequence[Source],
        taught: Sequence[str] = (),
        *,
        grounded: bool,
        has_images: bool,
    ) -> None:
        """`grounded` is for the values that have no `x-grounded` of their own. `taught` are the examples' values."""
        self._taught = frozenset(map(likeness, taught))
        self._grammar, self._format, self._grounded, self._has_images = grammar, format, grounded, has_images
        self.finder = Finder(Sources(sources))
        self.grounds = bool(grammar.checks) and (grounded or asks_for_grounding(grammar)) and not has_images

    def is_held(self, hold: Hold) -> bool:
        return self._grounded if hold.grounded is None else hold.grounded

    def verdict(self, answer: Written) -> Verdict:
        as_written = self.values(answer.as_written)
        roots = as_written if answer.text == answer.as_written else self.values(answer.text)
        dated, redated = self._dated(answer, roots) if self.grounds and answer.is_whole else (answer.text, {})
        if redated:
            answer, roots = replace(answer, text=dated), self.values(dated)
        is_json = self._format.kind == "json"
        readings = [each.chances(answer.as_written, as_written, is_json=is_json) for each in answer.traces]
        candidates = {}
        for pointer, (text, trace) in answer.probes.items():
            for value in (each for root in self.values(text) for each in root.walk() if each.pointer == pointer):
                candidates[pointer] = Candidate(value, trace.of_scalar(text, value, is_json=True).value)
        hearing = Hearing(
            readings, answer.overruled, answer.thought, candidates, answer.reversal, answer.distributions, self._taught
        )
        fields = judge(roots, self.finder, hearing, has_images=self._has_images)
        for pointer, wanted in redated.items():  # it may have been worked out, as a year after that date
            fields[pointer] = replace(fields[pointer], confidence=REDATED, wanted=wanted)
        verdict = Verdict(answer.text, tuple(fields.values()), answer.overruled)
        if self.grounds and answer.is_whole:
            verdict = self._ground(answer, roots, fields)
        borrowed = [each.pointer or "the answer" for each in verdict.fields if each.is_borrowed]
        return verdict._replace(
            notes=verdict.notes + _notes("the same as in an example, and not in the input", borrowed)
        )

    def appraise(self, answer: Written) -> Appraisal:
        text, fields, *_ = self.verdict(answer)
        roots = self.values(text)
        lead = answer.traces[0].chance_before(roots[0].start) if roots and roots[0].pointer else 1.0
        values = (each for root in roots for each in root.walk())
        figures = frozenset(each.pointer for each in values if isinstance(each.scalar, Decimal | bool))
        return Appraisal(text.decode(errors="ignore").removeprefix(self._format.open), fields, lead, figures)

    def values(self, text: bytes) -> list[Value]:
        return read_values(self._grammar, self._format, text)

    def _dated(self, answer: Written, roots: list[Value]) -> tuple[bytes, dict[str, str]]:
        values = (each for root in roots for each in root.walk())
        held = [each for each in values if each.start >= len(answer.sent) and self.is_held(each.hold)]
        text, changed = with_their_years(answer.text, held, self.finder)
        return (text, changed) if changed and not find_fault(self._grammar, text.decode()) else (answer.text, {})

    def _ground(self, answer: Written, roots: list[Value], fields: dict[str, Field]) -> Verdict:
        values = [each for root in roots for each in root.walk()]
        held = {
            each: fields[each.pointer]
            for each in values
            if each.scalar is not None and each.end > len(answer.sent) and self.is_held(each.hold)
        }
        spellings = {each: _spelling(each, field) for each, field in held.items() if each.is_quote}
        support = {
            each: not each.is_absent and field.confidence >= SUPPORTED and bool(field.evidence or not each.is_copied)
            for each, field in held.items()
        }

        def is_valid(edited: bytes) -> bool:
            return edited.startswith(answer.sent) and find_fault(self._grammar, edited.decode()) is None

        text, edits = ground(answer.text, roots, spellings, support, is_valid)
        moved = new_pointers(roots, edits)
        dropped = [each for each in values if edits.get(each) in (b"", b"null")]
        for value in (each for each in dropped if each.pointer in moved):
            scalars = [(each, fields[each.pointer].confidence) for each in value.walk() if each.members is None]
            chance = min((own if each.is_absent else confidence_of_dropping(own) for each, own in scalars), default=1.0)
            fields[value.pointer] = Field(value.pointer, chance, None, answer.overruled.get(value.pointer))
        kept = tuple(replace(each, pointer=moved[pointer]) for pointer, each in fields.items() if pointer in moved)
        still = {moved[pointer]: wanted for pointer, wanted in answer.overruled.items() if pointer in moved}
        named = [each.pointer or "the answer" for each in dropped if not each.is_absent]
        return Verdict(text, kept, still, _notes("left out for lack of support in the messages", named))


def _spelling(value: Value, field: Field) -> str:
    """The source's, unless a person or a program could read that as something else."""
    assert isinstance(value.scalar, str)
    if value.is_absent:
        return ""
    if field.evidence and number_in(value.scalar) is None and may_respell(value.scalar, field.evidence.text):
        return field.evidence.text
    return value.scalar


def _notes(cause: str, pointers: list[str]) -> tuple[str, ...]:
    if not pointers:
        return ()
    more = f" and {len(pointers) - _MOST_NAMED} more" if len(pointers) > _MOST_NAMED else ""
    return (f"{cause}: {', '.join(pointers[:_MOST_NAMED])}{more}",)
