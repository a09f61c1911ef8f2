"""Decides how much of an answer may be sent, and puts each object's keys in the declared order.

The model may write a key that it skipped, so a member is held for as long as one that is declared before it could
still come. It may also write null for an optional key that can't be null, which leaves that key out.
"""

import copy
from bisect import bisect_left, insort
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from grammars.cursor import Container, JsonCursor, Lexeme
from grammars.subschemas import ObjectNode


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


@dataclass(frozen=True)
class _Member:
    key: str
    lead: int  # where the comma or whitespace before it starts
    start: int
    end: int  # of its key, until its value has ended
    omitted: bool = False


@dataclass
class _Object:
    """An open object whose keys may come out of turn, repeat or be left out."""

    depth: int
    boundary: int | None  # where its last member ended, or None inside a member
    held: list[_Member] = field(default_factory=list)
    passed: frozenset[str] = frozenset()  # keys that are no longer held
    opening: bytes | None = None  # the whitespace before the first member, until a member has been put out


class Output:
    def __init__(self, fixed: int) -> None:
        """The first `fixed` bytes are the prefill, which the client already has."""
        self._fixed = fixed
        self._objects: list[_Object] = []
        self._edits: list[Edit] = []  # sorted, and disjoint
        self._omitted: list[tuple[int, int]] = []  # the spans of the members that are left out, each with one comma

    def fork(self) -> "Output":
        other = copy.copy(self)
        other._objects = [replace(each, held=list(each.held)) for each in self._objects]
        other._edits, other._omitted = list(self._edits), list(self._omitted)
        return other

    @property
    def is_guarding(self) -> bool:
        """Whether a key could be repeated in an object that is open."""
        return bool(self._objects)

    def blanked(self, text: bytearray) -> bytes:
        """The text as it was written, but with spaces over the omitted members, so that it can be validated."""
        blank = bytearray(text)
        for start, end in self._omitted:
            blank[start:end] = b" " * (end - start)
        return bytes(blank)

    def ready(self, length: int) -> int:
        """How many of the `length` bytes written can no longer move or be taken back."""
        starts = (each.held[0].lead if each.held else each.boundary for each in self._objects)
        return next((start for start in starts if start is not None), length)

    def render(self, text: bytearray, start: int, end: int) -> bytes:
        parts = []
        for edit in self._edits[bisect_left(self._edits, (start,)) : bisect_left(self._edits, (end,))]:
            parts += [bytes(text[start : edit.start]), edit.text]
            start = edit.end
        return b"".join([*parts, text[start:end]])

    def abandon(self) -> None:
        """What looked like the start of a JSON value was other text."""
        self._objects.clear()

    def take(self, lexeme: Lexeme, cursor: JsonCursor, text: bytearray) -> None:
        top = self._objects[-1] if self._objects else None
        if lexeme.role == "open" and lexeme.depth == 0:
            self.abandon()
        elif lexeme.role == "open" and top and top.depth == lexeme.depth:
            self._pass_if_in_turn(top, cursor.containers[-2], text)
        if lexeme.text == b"{" and any(map(_is_loose, cursor.containers[-1].subschema.objects())):
            self._objects.append(_Object(lexeme.depth + 1, lexeme.end))
        elif lexeme.role == "key" and top and top.depth == lexeme.depth:
            self._begin_member(top, lexeme, cursor.containers[-1], text)
        elif lexeme.role == "close" and top and top.depth == lexeme.depth + 1:
            assert cursor.closed
            self._put_out(self._objects.pop(), _sorted(top.held, _closing_order(top, cursor.closed)), text)
        if lexeme.ends_value and self._objects and self._objects[-1].depth == lexeme.depth:
            self._end_member(self._objects[-1], lexeme, cursor.containers[-1], text)

    def value_began(self, cursor: JsonCursor, text: bytearray) -> None:
        """A member that was held only in case its value was null can stream from here."""
        top = self._objects[-1] if self._objects else None
        if top and top.held and top.depth == len(cursor.containers) and cursor.pending == "string":
            self._pass_if_in_turn(top, cursor.containers[-1], text)

    def _begin_member(self, open: _Object, key: Lexeme, container: Container, text: bytearray) -> None:
        name, lead = str(container.step), max(open.boundary or key.start, self._fixed)
        open.boundary = None
        if key.start < self._fixed:
            open.passed |= {name}
            return
        if not container.has_previous:
            open.opening = bytes(text[lead : key.start])
        open.held.append(_Member(name, lead, key.start, key.end))
        if not container.repeated and not any(name in each.omits_null for each in container.alternatives):
            self._pass_if_in_turn(open, container, text)

    def _end_member(self, open: _Object, value: Lexeme, container: Container, text: bytearray) -> None:
        if open.held:
            member = open.held[-1]
            omitted = value.text == b"null" and any(member.key in each.omits_null for each in container.alternatives)
            open.held[-1] = replace(member, end=value.end, omitted=omitted)
        open.boundary = value.end
        self._pass_if_in_turn(open, container, text)

    def _pass_if_in_turn(self, open: _Object, container: Container, text: bytearray) -> None:
        if not open.held or (open.boundary is None and len(open.held) > 1):
            return
        alternatives = container.alternatives
        members, passed = _sorted(open.held, alternatives[0]), set(open.passed)
        for member in members:
            if not all(_is_in_turn(member.key, passed, each) for each in alternatives):
                return
            passed.add(member.key)
        self._put_out(open, members, text)

    def _put_out(self, open: _Object, members: list[_Member], text: bytearray) -> None:
        """Replaces the held members with these, in this order. The commas and whitespace stay where they are."""
        held, open.held = open.held, []
        open.passed |= {member.key for member in held}
        if not held:
            return
        leads = [bytes(text[member.lead : member.start]) for member in held]
        kept = [member for member in members if not member.omitted]
        wanted = leads if open.opening is None else [open.opening, *leads[1:]]
        if kept != held or wanted != leads:
            start, end = held[0].lead, held[-1].end
            written = [lead + self.render(text, each.start, each.end) for lead, each in zip(wanted, kept, strict=False)]
            del self._edits[bisect_left(self._edits, (start,)) : bisect_left(self._edits, (end,))]
            insort(self._edits, Edit(start, end, b"".join(written)))
            self._note_omissions(held, is_first=open.opening is not None)
        open.opening = None if kept else open.opening

    def _note_omissions(self, held: list[_Member], *, is_first: bool) -> None:
        for member in held:
            if member.omitted or is_first:  # the first member that stays loses its comma
                self._omitted.append((member.lead, member.end if member.omitted else member.start))
            is_first = is_first and member.omitted


def _is_loose(node: ObjectNode) -> bool:
    return bool(node.floating or node.others or node.omits_null)


def _is_in_turn(key: str, passed: set[str], node: ObjectNode) -> bool:
    if not node.floating or key not in node.keys:
        return True
    return next(each for each in node.keys if each == key or each not in passed) == key


def _sorted(members: list[_Member], node: ObjectNode) -> list[_Member]:
    """An undeclared key stays after those that were written before it."""
    if len(members) < 2:
        return members
    places, ranks = {key: place for place, key in enumerate(node.keys)}, dict[str, int]()
    for member in members:
        ranks[member.key] = places.get(member.key, max(ranks.values(), default=-1))
    return sorted(members, key=lambda member: ranks[member.key])


def _closing_order(open: _Object, container: Container) -> ObjectNode:
    """In a union: an alternative that the object satisfies, and if possible one whose order it has."""
    fitting = [each for each in container.alternatives if each.required <= container.keys.keys()]
    return min(fitting or container.alternatives, key=lambda each: _sorted(open.held, each) != open.held)
