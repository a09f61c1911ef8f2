"""Edits a finished answer to hold it to its sources: quotes get the source's spelling, and unsupported values go.

Each edit is kept only if the answer stays valid, since keywords such as `minItems` or `dependentRequired` may need
a value that has no support.
"""

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple

from grammars.cursor import below
from thinkstrict.trust.values import Value

_MOST_CHECKS = 64
Edits = dict[Value, bytes]  # the new text of each value. Empty text removes the member


class Grounded(NamedTuple):
    text: bytes
    edits: Edits


def ground(
    text: bytes,
    roots: list[Value],
    spellings: Mapping[Value, str],
    support: Mapping[Value, bool],
    is_valid: Callable[[bytes], bool],
) -> Grounded:
    """`support` has the scalars that are held to the sources, and `spellings` what each free string is to be."""
    wanted = [
        (value, json.dumps(quote, ensure_ascii=False).encode())
        for value, quote in spellings.items()
        if quote != value.scalar
    ]
    for value in (each for root in roots for each in root.walk()):
        if (value.nullable or value.optional) and _lacks_support(value, support):
            is_item = value.optional and isinstance(value.step, int)
            wanted.append((value, b"null" if value.nullable and not is_item else b""))
    edits: Edits = {}
    pending = [wanted] if wanted else []
    for _ in range(_MOST_CHECKS):
        if not pending:
            break
        tried = pending.pop()
        if is_valid(_edited(text, roots, edits | dict(tried))):
            edits |= dict(tried)
        elif len(tried) > 1:
            pending += [tried[: len(tried) // 2], tried[len(tried) // 2 :]]
    return Grounded(_edited(text, roots, edits), edits)


def new_pointers(roots: list[Value], edits: Edits) -> dict[str, str]:
    """Where each value that is still there is now, since a list closes up. A key that was removed keeps its place."""
    moved = {}
    pending = [(root, root.pointer) for root in reversed(roots)]
    while pending:
        value, pointer = pending.pop()
        moved[value.pointer] = pointer
        if value not in edits:
            kept = [each for each in value.members or () if isinstance(each.step, str) or edits.get(each) != b""]
            steps = (each.step if isinstance(each.step, str) else index for index, each in enumerate(kept))
            pending += reversed([(each, below(pointer, step)) for each, step in zip(kept, steps, strict=True)])
            moved |= {below(value.pointer, key): below(pointer, key) for key in value.left_out}
    return moved


def _lacks_support(value: Value, support: Mapping[Value, bool]) -> bool:
    """A list lacks it only through its items. An object does if nothing in it has any, or no quote that it requires."""
    if value.members is None:
        return not support.get(value, True)
    if not value.members or isinstance(value.members[0].step, int):
        return False
    given = [each for each in value.walk() if each.members is None and (each in support or not each.is_absent)]
    names = [
        each for each in value.members if each.is_copied and each in support and not (each.optional or each.nullable)
    ]
    return any(bool(group) and not any(support.get(each, True) for each in group) for group in (given, names))


def _edited(text: bytes, roots: list[Value], edits: Edits) -> bytes:
    parts, at = [], 0
    for root in roots:
        parts += [text[at : root.start], _rendered(text, root, edits)]
        at = root.end
    return b"".join([*parts, text[at:]])


def _rendered(text: bytes, value: Value, edits: Edits) -> bytes:
    if value in edits or not value.members:
        return edits.get(value, text[value.start : value.end])
    members = value.members
    kept = [each for each in members if edits.get(each) != b""]
    # The commas and whitespace stay where they are.
    parts = [
        text[place.lead : place.member_start] + text[each.member_start : each.start] + _rendered(text, each, edits)
        for place, each in zip(members, kept, strict=False)
    ]
    closing = text[members[-1].end : value.end]
    return text[value.start : members[0].lead] + b"".join(parts) + (closing if kept else closing.lstrip())
