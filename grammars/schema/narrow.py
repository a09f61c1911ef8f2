"""Narrows objects to what a model should write: no keys that the schema did not ask for, and always a union's tag."""

from dataclasses import replace

from grammars.schema.normalise import Branch, Normaliser
from grammars.schema.tree import NEVER, Conditional, Constants, NoneOf, Number, Object, Shape, String, Term


def narrowed_shapes(normaliser: Normaliser, term: Term) -> list[Shape]:
    """The term's shapes, with objects closed to other keys and their tags required.

    Objects are closed before complements are taken, so that no stray key is needed to tell two branches of a `oneOf`
    apart.
    """
    branches = normaliser.branches(term)
    in_union = sum(isinstance(branch.shape, Object) for branch in branches) > 1
    found: list[Shape] = []
    for shape, later in branches:
        if not isinstance(shape, Object):
            found += normaliser.settled(Branch(shape, later))
            continue
        # A condition may declare more keys, so it goes before the object is closed.
        conditions = tuple(each for each in later if isinstance(each, Conditional))
        complements = tuple(each for each in later if isinstance(each, NoneOf))
        for decided in normaliser.settled(Branch(_tagged(normaliser, shape, in_union), conditions)):
            assert isinstance(decided, Object)
            if not normaliser.is_empty(closed := _closed(decided)):
                found += normaliser.settled(Branch(closed, complements))
    if any(isinstance(shape, Object) for shape in found) or not any(
        isinstance(each.shape, Object) for each in branches
    ):
        return list(dict.fromkeys(found)) if len(found) > 1 else found
    return normaliser.shapes(term)  # only other keys can satisfy it, as with minProperties: 3 and two declared


def _tagged(normaliser: Normaliser, shape: Object, in_union: bool) -> Object:
    tags = {
        each.name
        for each in shape.properties
        if each.declared and not each.required and each.value is not NEVER
        if each.name in shape.tags or (in_union and _is_constant(normaliser.shapes(each.value)))
    }
    if not tags:
        return shape
    properties = (each._replace(required=True) if each.name in tags else each for each in shape.properties)
    return replace(shape, properties=tuple(properties))


def _is_constant(shapes: list[Shape]) -> bool:
    match shapes:
        case [String(words=words)]:
            return words is not None and len(words) == 1
        case [Number(low=low, high=high)]:
            return low is not None and low == high
        case [Constants(texts=texts)]:
            return len(texts) == 1 and "null" not in texts
    return False


def _closed(shape: Object) -> Object:
    if not shape.declares:
        return shape
    properties = tuple(each if each.wanted else each._replace(value=NEVER) for each in shape.properties)
    return replace(shape, properties=properties, regions=tuple(each for each in shape.regions if each.wanted))
