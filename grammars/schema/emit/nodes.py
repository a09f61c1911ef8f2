"""What only the engine's grammars have: nodes for the JSON cursor, and null as a way to leave an optional key out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from grammars.schema.emit.numbers import only_value, spellings
from grammars.schema.emit.object_states import in_declared_order, skips_keys
from grammars.schema.emit.strings import quoted
from grammars.schema.tree import ANY, NEVER, Array, Constants, Number, Object, OneOfShapes, Shape, String, Term, Terms
from grammars.subschemas import UNKNOWN, Node, Nodes, ObjectNode

ShapesOf = Callable[[Term], Sequence[Shape]]


def can_omit_nulls(nodes: Nodes) -> bool:
    """Only where each place has one object schema. In a union, a null may be a value of another alternative."""
    return all(
        len(node.objects) < 2 and all(len(items) < 2 for items in (*node.prefix_items, node.items)) for node in nodes
    )


def without_omissions(nodes: Nodes) -> Nodes:
    return tuple(
        replace(node, objects=tuple(replace(each, omits_null=frozenset()) for each in node.objects)) for node in nodes
    )


def with_null_for_absent(shapes_of: ShapesOf) -> ShapesOf:
    """Lets optional keys be null. Models write every key that they are shown, and would otherwise invent a value."""
    own: set[Term] = set()  # their shapes are normalised already
    made: dict[Term, OneOfShapes] = {}

    def or_null(term: Term) -> Term:
        if term not in made:
            made[term] = OneOfShapes((*shapes_of(term), Constants(frozenset({"null"}))))
            own.add(made[term])
        return made[term]

    def widened(shape: Shape) -> Shape:
        if not isinstance(shape, Object) or not (names := _omits_null(shape, shapes_of)):
            return shape
        properties = (
            each._replace(value=or_null(each.value)) if each.name in names else each for each in shape.properties
        )
        return replace(shape, properties=tuple(properties))

    return lambda term: tuple(
        map(widened, term.shapes if isinstance(term, OneOfShapes) and term in own else shapes_of(term))
    )


def _omits_null(shape: Object, shapes_of: ShapesOf) -> frozenset[str]:
    if shape.low or shape.witnesses or shape.residual:
        return frozenset()
    optional = (each for each in shape.properties if each.declared and not each.required)
    return frozenset(
        each.name for each in optional if (shapes := shapes_of(each.value)) and not any(map(_has_null, shapes))
    )


def _has_null(shape: Shape) -> bool:
    return isinstance(shape, Constants) and "null" in shape.texts


def describe(root: Term, shapes_of: ShapesOf, terms: Terms) -> Nodes:
    """`shapes_of` is to give the schema's own shapes, without `with_null_for_absent`."""
    indices: dict[Term, int] = {}
    queue: list[Term] = []

    def index(term: Term) -> int:
        if term not in indices:
            indices[term] = len(queue)
            queue.append(term)
        return indices[term]

    def of_object(shape: Object) -> ObjectNode:
        # A witness narrows some member, so what that member may hold is not known from its key.
        keys = {each.name: UNKNOWN if shape.witnesses else index(each.value) for each in in_declared_order(shape)}
        others = tuple(UNKNOWN if shape.witnesses else index(region.value) for region in shape.regions)
        return ObjectNode(
            keys,
            frozenset(each.name for each in shape.required),
            others,
            skips_keys(shape),
            _omits_null(shape, shapes_of),
        )

    def of_items(arrays: list[Array], place: int) -> tuple[int, ...]:
        items = [each.item(place) for each in arrays]
        items += [terms.all_of(each.item(place), contains.value) for each in arrays for contains in each.contains]
        vague = [UNKNOWN] if any(len(each.contains) > 1 for each in arrays) else []
        return (*(index(item) for item in items if item is not NEVER), *vague)

    index(root)
    nodes = []
    for term in queue:
        shapes = ANY.shapes if term is ANY else list(shapes_of(term))
        arrays = [shape for shape in shapes if isinstance(shape, Array)]
        prefix = max((len(each.prefix) for each in arrays), default=0)
        objects = tuple(of_object(shape) for shape in shapes if isinstance(shape, Object))
        prefix_items = tuple(of_items(arrays, place) for place in range(prefix))
        nullable = any(map(_has_null, shapes))
        nodes.append(Node(objects, prefix_items, of_items(arrays, prefix), nullable, _options(shapes)))
    return tuple(nodes)


def _options(shapes: Sequence[Shape]) -> tuple[str, ...]:
    texts: set[str] = set()
    for shape in shapes:
        match shape:
            case Constants():
                texts |= shape.texts
            case String(words=words) if words is not None:
                texts.update(map(quoted, words))
            case Number() if (value := only_value(shape)) is not None:
                texts.add(spellings(value, shape.integer)[0])
            case _:
                return ()
    return tuple(sorted(texts))
