"""The first pass: reads a rewritten schema into terms."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from grammars.automata.automaton import ANY_TEXT, TooLargeError
from grammars.automata.decimals import Bound
from grammars.automata.pattern import Pattern, pattern_of
from grammars.grammar import Residual
from grammars.schema import tree
from grammars.schema.budget import Languages
from grammars.schema.disjoint import plainly_disjoint
from grammars.schema.drafts import DEPENDENCIES, Link, Node, Schema
from grammars.schema.evaluated import evaluated_by
from grammars.schema.formats import REGEX_FORMAT, format_pattern
from grammars.schema.forms import TYPES
from grammars.schema.places import refusal
from grammars.schema.scalars import meet_numbers, meet_strings
from grammars.schema.tree import ANY, ANY_ARRAY, ANY_OBJECT, NEVER, Array, Number, Object, Property, Region, Shape, Term

_NUMBER_KEYWORDS: dict[str, Callable[[Fraction], Number]] = {
    "minimum": lambda value: Number(low=Bound(value)),
    "maximum": lambda value: Number(high=Bound(value)),
    "exclusiveMinimum": lambda value: Number(low=Bound(value, exclusive=True)),
    "exclusiveMaximum": lambda value: Number(high=Bound(value, exclusive=True)),
    "multipleOf": lambda value: Number(unit=value),
}
_CONSTANTS = {"null": ("null",), "boolean": ("true", "false")}
_COMBINING = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const"}
_MAX_COMPARED = 400  # branches of a `oneOf`, each of which is compared with all the others
_NOT_OBJECTS = ANY.shapes[1:]


class Reader:
    def __init__(self, terms: tree.Terms, languages: Languages) -> None:
        self._terms = terms
        self._languages = languages
        self._references: dict[Link, Term] = {}
        self._read: dict[int, Term] = {}

    def reference(self, link: Link) -> Term:
        if link not in self._references:
            self._references[link] = tree.Reference(link.pointer, lambda: self.read(link.schema))
        return self._references[link]

    def read(self, schema: Schema) -> Term:
        if isinstance(schema, bool):
            return ANY if schema else NEVER
        if id(schema) not in self._read:
            self._read[id(schema)] = self._terms.all_of(*self._parts(schema))
        return self._read[id(schema)]

    def _parts(self, node: Node) -> Iterator[Term]:
        """The terms that a node is the intersection of. Their order is the schema's, and sets the order of keys."""
        own = ANY if node.keys() <= _COMBINING else self._terms.of(self._shapes(node))
        if "properties" not in node:
            yield own
        for keyword, value in node.items():
            origin = Residual(node.pointer, keyword)
            match keyword:
                case "properties":
                    yield own
                case "$ref":
                    yield self.reference(value)
                case "allOf":
                    yield from map(self.read, value)
                case "anyOf" | "oneOf" if keyword == "anyOf" or plainly_disjoint(value):
                    yield self._terms.any_of(map(self.read, value), origin)
                case "oneOf":
                    yield self._exactly_one([self.read(each) for each in value], origin)
                case "not":
                    yield self._terms.none_of([self.read(value)], origin)
                case "if" if "then" in node or "else" in node:
                    then, otherwise = self.read(node.get("then", True)), self.read(node.get("else", True))
                    yield tree.Conditional(self.read(value), then, otherwise, origin)
                case "enum" | "const":
                    yield self._values(value if keyword == "enum" else [value], origin)
                case "propertyNames":
                    yield tree.KeysIn(self.read(value), origin)
                case "unevaluatedProperties" | "unevaluatedItems":
                    yield self._unevaluated(node, keyword)
                case _ if keyword in DEPENDENCIES:
                    for name, demand in value.items():
                        present = replace(ANY_OBJECT, properties=(Property(name, ANY, required=True),))
                        yield tree.Conditional(self._terms.of([present]), self.read(demand), ANY, origin)

    def _exactly_one(self, branches: list[Term], origin: Residual) -> Term:
        if len(branches) > _MAX_COMPARED:
            unchecked = self._terms.of(replace(shape, residual=frozenset({origin})) for shape in ANY.shapes)
            return self._terms.all_of(self._terms.any_of(branches, origin), unchecked)
        alone = (
            self._terms.all_of(branch, self._terms.none_of(branches[:index] + branches[index + 1 :], origin))
            for index, branch in enumerate(branches)
        )
        return self._terms.any_of(alone, origin)

    def _shapes(self, node: Node) -> Iterator[Shape]:
        types = node.get("type", TYPES)
        types = [types] if isinstance(types, str) else types
        if "object" in types:
            yield self._object(node)
        if "array" in types:
            yield self._array(node)
        if "string" in types:
            yield from self._strings(node)
        if "number" in types or "integer" in types:
            yield from _numbers(node, integer="number" not in types)
        if texts := frozenset(text for name in types for text in _CONSTANTS.get(name, ())):
            yield tree.Constants(texts)

    def _strings(self, node: Node) -> list[tree.String]:
        low, high = _counts(node, "Length")
        shapes = [tree.String(low=low, high=high, origin=_origins(node, "minLength", "maxLength"))]
        for keyword, pattern in (("pattern", pattern_of), ("format", format_pattern)):
            if keyword in node:
                unsaid = keyword == "format" and node[keyword] == REGEX_FORMAT
                origin = _origins(node, keyword)
                other = tree.String(residual=origin) if unsaid else self._matching(pattern(node[keyword]), origin)
                shapes = [met for shape in shapes for met in meet_strings(shape, other, self._languages)]
        return shapes

    def _matching(self, pattern: Pattern, origin: frozenset[Residual]) -> tree.String:
        automaton, low, high, exact, _ = self._languages.of_pattern(pattern)
        language = ANY_TEXT if automaton == ANY_TEXT else automaton
        return tree.String(None, language, low, high, origin, residual=frozenset() if exact else origin)

    def _array(self, node: Node) -> Array:
        contains: tuple[tree.Contains, ...] = ()
        if "contains" in node:
            low, high = int(node.get("minContains", 1)), _counts(node, "Contains")[1]
            contains = (tree.Contains(0, self.read(node["contains"]), low, high, Residual(node.pointer, "contains")),)
        prefix = tuple(map(self.read, node.get("prefixItems", ())))
        unique = _origins(node, "uniqueItems") if node.get("uniqueItems") else frozenset()
        return Array(self.read(node.get("items", True)), prefix, *_counts(node, "Items"), contains, unique)

    def _object(self, node: Node) -> Object:
        patterns = [(pattern_of(source), self.read(each)) for source, each in node.get("patternProperties", {}).items()]
        additional = self.read(node.get("additionalProperties", True))
        declared, required = node.get("properties", {}), dict.fromkeys(node.get("required", ()))
        properties = []
        for name in declared | required:
            demands = [self.read(declared[name])] if name in declared else []
            demands += [value for pattern, value in patterns if pattern.matches(name)]
            value = self._terms.all_of(*demands) if demands else additional
            properties.append(Property(name, value, name in required, name in declared, wanted=True))
        residual: frozenset[Residual] = frozenset()
        try:
            regions = self._regions(patterns, Region(ANY_TEXT, additional, "additionalProperties" in node))
        except TooLargeError:
            regions, residual = (Region(ANY_TEXT, ANY, wanted=True),), _origins(node, "patternProperties")
        tag = node.get("discriminator")
        tag = tag.get("propertyName") if isinstance(tag, dict) else tag
        return Object(
            regions,
            tuple(properties),
            (),
            *_counts(node, "Properties"),
            declares="properties" in node,
            tags=frozenset([tag] if isinstance(tag, str) else ()),
            origin=_origins(node, "minProperties", "maxProperties"),
            residual=residual,
        )

    def _regions(self, patterns: list[tuple[Pattern, Term]], unmatched: Region) -> tuple[Region, ...]:
        """Splits the keys by which patterns they match."""
        languages = self._languages
        matched: list[Region] = []
        for pattern, value in patterns:
            language = languages.of_pattern(pattern)
            if not language.exact or len(matched) > 64:
                raise TooLargeError
            inside = languages.with_lengths(language.automaton, language.low, language.high)
            outside = languages.outside(inside)
            split = [Region(languages.both(unmatched.keys, inside), value, wanted=True)]
            for region in matched:
                shared = languages.both(region.keys, inside)
                split.append(Region(shared, self._terms.all_of(region.value, value), wanted=True))
                split.append(region if shared.is_empty else region._replace(keys=languages.both(region.keys, outside)))
            matched = [region for region in split if not region.keys.is_empty]
            unmatched = unmatched._replace(keys=languages.both(unmatched.keys, outside))
        return tuple(each for each in (*matched, unmatched) if each.value is not NEVER and not each.keys.is_empty)

    def _unevaluated(self, node: Node, keyword: str) -> Term:
        """Exact if what is evaluated does not depend on the value. Otherwise it exempts all that might be."""
        evaluated, value = evaluated_by(node, keyword), self.read(node[keyword])
        residual = frozenset() if evaluated.certain or value is ANY else _origins(node, keyword)
        if keyword == "unevaluatedItems":
            rest = ANY if evaluated.everything else value
            array = replace(ANY_ARRAY, rest=rest, prefix=(ANY,) * evaluated.items, residual=residual)
            return self._terms.of(array if shape is ANY_ARRAY else shape for shape in ANY.shapes)
        regions: tuple[Region, ...] = ANY_OBJECT.regions
        try:
            if not evaluated.everything:
                patterns: list[tuple[Pattern, Term]] = [(pattern_of(source), ANY) for source in evaluated.patterns]
                regions = self._regions(patterns, Region(ANY_TEXT, value, wanted=True))
        except TooLargeError:
            residual = _origins(node, keyword)
        spared = tuple(Property(name, ANY) for name in evaluated.names)
        return self._terms.of([Object(regions, spared, residual=residual), *_NOT_OBJECTS])

    def _values(self, values: list[Any], origin: Residual) -> Term:
        words = frozenset(value for value in values if isinstance(value, str))
        others = dict.fromkeys(self._value(value, origin) for value in values if not isinstance(value, str))
        return self._terms.of([tree.String(words), *others] if words else others)

    def _value(self, value: Any, origin: Residual) -> Shape:
        if isinstance(value, dict):
            members = (Property(key, self._values([each], origin), True, True, True) for key, each in value.items())
            return Object((), tuple(members))
        if isinstance(value, list):
            return Array(NEVER, tuple(self._values([each], origin) for each in value), len(value), len(value))
        if value is None or isinstance(value, bool):
            return tree.Constants(frozenset({"null" if value is None else str(value).lower()}))
        if isinstance(value, Decimal) and not value.is_finite():
            raise refusal(f"{origin.pointer}/{origin.keyword}", f"JSON has no {value}; remove it")
        return Number(Bound(Fraction(value)), Bound(Fraction(value)))


def _numbers(node: Node, *, integer: bool) -> list[Number]:
    start = Number(unit=Fraction(1) if integer else None, integer=integer, origin=_origins(node, *_NUMBER_KEYWORDS))
    demands = [make(Fraction(node[keyword])) for keyword, make in _NUMBER_KEYWORDS.items() if keyword in node]
    return functools.reduce(lambda met, demand: meet_numbers(met[0], demand) if met else [], demands, [start])


def _counts(node: Node, noun: str) -> tuple[int, int | None]:
    high = node.get(f"max{noun}")
    return int(node.get(f"min{noun}", 0)), None if high is None else int(high)


def _origins(node: Node, *keywords: str) -> frozenset[Residual]:
    return frozenset([Residual(node.pointer, keyword) for keyword in keywords if keyword in node])
