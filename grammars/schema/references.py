"""Finds what a `$ref` points at, within the document. Nothing is fetched."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from jsonschema_specifications import REGISTRY as META_SCHEMAS  # type: ignore[import-untyped]
from referencing import Anchor, Resource, Specification
from referencing.exceptions import InvalidAnchor, NoSuchAnchor, NoSuchResource, PointerToNowhere, Unresolvable
from referencing.jsonschema import DynamicAnchor, lookup_recursive_ref

from grammars.cursor import below
from grammars.errors import GrammarError
from grammars.schema.forms import REFERENCES
from grammars.schema.places import refusal

if TYPE_CHECKING:
    from referencing._core import Resolver

_NAMING = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas", "schemas"}
)
_DATA = frozenset({"const", "enum", "default", "examples", "example"})


@dataclass(frozen=True)
class _Naming:
    """How a document identifies its subschemas: by `$id` or `id`, and by anchors.

    The registry holds this in Rust maps that Python's garbage collector can't see into. It must not refer back to
    `References`, or that cycle would leak every schema.
    """

    keywords: tuple[str, ...]
    ref_hides_siblings: bool

    def _identifier(self, schema: Any) -> str:
        present = [schema[key] for key in self.keywords if key in schema] if isinstance(schema, dict) else []
        value = present[0] if present else None
        return value if isinstance(value, str) and not (self.ref_hides_siblings and "$ref" in schema) else ""

    def base_of(self, schema: Any) -> str | None:
        base = self._identifier(schema).partition("#")[0]
        try:
            urlsplit(base)
        except ValueError:  # not a URI, so it can only be a label
            return None
        return base or None

    def anchors_in(self, specification: Specification[Any], schema: Any) -> Iterator[Any]:
        resource = specification.create_resource(schema)
        for name in (self._identifier(schema).partition("#")[2], schema.get("$anchor")):
            if name and isinstance(name, str):
                yield Anchor(name, resource)  # type: ignore[call-arg]
        if isinstance(name := schema.get("$dynamicAnchor"), str):
            yield DynamicAnchor(name, resource)  # type: ignore[call-arg]


class References:
    """Resolves one document's references. Real schemas mix the drafts' keywords, so it accepts them all at once."""

    def __init__(self, root: Any, text: str) -> None:
        self._root = root
        declared = root.get("$schema") if isinstance(root, dict) else None
        old = re.search(r"draft-0([3-7])", declared) if isinstance(declared, str) else None
        self.ref_hides_siblings = bool(old)
        keywords = ("id",) if old and old[1] <= "4" else ("$id",) if declared else ("$id", "id")
        self._naming = _Naming(keywords, self.ref_hides_siblings)
        self._specification: Specification[Any] = Specification(  # type: ignore[call-arg]  # mypy misses its attrs fields
            name="any draft",
            id_of=self._naming.base_of,
            subresources_of=_subschemas,
            anchors_in=self._naming.anchors_in,
            maybe_in_subresource=_entered,
        )
        resource = self._specification.create_resource(root)
        self._registry = META_SCHEMAS.with_resource(resource.id() or "", resource)
        self._dynamic_names = sorted(set(re.findall(r'"\$dynamicAnchor": "([^"]*)"', text)))
        self._recursive = '"$recursiveAnchor"' in text
        self.resolver: Resolver[Any] = self._registry.resolver(resource.id() or "")

    def inside(self, schema: dict[str, Any], resolver: "Resolver[Any]") -> "Resolver[Any]":
        if not self._naming.base_of(schema):
            return resolver
        return resolver.in_subresource(self._specification.create_resource(schema))

    def follow(self, keyword: str, ref: Any, resolver: "Resolver[Any]", pointer: str) -> tuple[Any, "Resolver[Any]"]:
        if not isinstance(ref, str):
            raise refusal(pointer, 'a reference must be text, such as "#/$defs/Name"')
        try:
            found = lookup_recursive_ref(resolver) if keyword == "$recursiveRef" else resolver.lookup(ref)
        except (PointerToNowhere, NoSuchAnchor, InvalidAnchor, ValueError, TypeError, AttributeError):
            # Many authors write an identifier as a mere label, and still mean pointers to start at the root.
            if ref.startswith("#/") and resolver is not self.resolver:
                return self.follow(keyword, ref, self.resolver, pointer)
            raise refusal(pointer, f"nothing is at {ref}; define it there, or correct the reference") from None
        except (Unresolvable, NoSuchResource):
            raise refusal(pointer, f"{ref} is outside this schema and is never fetched; copy it into $defs") from None
        return found.contents, found.resolver

    def dynamic_scope(self, resolver: "Resolver[Any]") -> tuple[str | None, ...]:
        """What dynamic references would resolve to from here. A target is read once for each such scope."""
        if not self._dynamic_names and not self._recursive:
            return ()
        outermost_first = [uri for uri, _ in resolver.dynamic_scope()][::-1]
        names = [*self._dynamic_names, None]
        return tuple(next((uri for uri in outermost_first if self._binds(uri, name)), None) for name in names)

    def _binds(self, uri: str, name: str | None) -> bool:
        self._registry = self._registry.crawl()
        try:
            if name is None:
                return bool(self._registry.contents(uri).get("$recursiveAnchor"))
            return isinstance(self._registry.anchor(uri, name).value, DynamicAnchor)
        except (Unresolvable, NoSuchResource):
            return False

    def targets(self) -> Iterator[tuple[dict[str, Any], str, Any]]:
        """Each schema that has a reference, its keyword, and its target if that is in the document."""
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # or else each anchor would be searched for
            self.resolver = self._registry.crawl().resolver(self._naming.base_of(self._root) or "")
        seen, unread = set(), [(self._root, self.resolver)]
        for schema, resolver in unread:
            if not isinstance(schema, dict) or id(schema) in seen:
                continue
            seen.add(id(schema))
            for each in _subschemas(schema):
                with contextlib.suppress(ValueError):  # an identifier that can't be joined to its base
                    unread.append((each, self.inside(each, resolver)))
            if keyword := next((each for each in REFERENCES if each in schema), None):
                with contextlib.suppress(GrammarError):
                    target, inner = self.follow(keyword, schema[keyword], resolver, "#")
                    if isinstance(target, dict) and id(target) in self._pointers:
                        unread.append((target, inner))
                        yield schema, keyword, target

    def pointer_to(self, target: Any, ref: str) -> str:
        return self._pointers.get(id(target), ref)

    @functools.cached_property
    def _pointers(self) -> dict[int, str]:
        pointers = {}
        unread = [(self._root, "#")]
        while unread:
            value, pointer = unread.pop()
            pointers[id(value)] = pointer
            members = value.items() if isinstance(value, dict) else enumerate(value)
            unread += [(member, below(pointer, key)) for key, member in members if isinstance(member, dict | list)]
        return pointers


class Reference(str):
    """The text of a `$ref`, with the schema that it points at."""

    target: dict[str, Any]


def linked(schema: Any) -> Any:
    """A copy for those who read a schema as it was written, such as prompts. See `target_of`."""
    text = json.dumps(schema)
    if not any(f'"{keyword}"' in text for keyword in REFERENCES):
        return schema
    copy = json.loads(text)
    for holder, keyword, target in list(References(copy, text).targets()):
        reference = Reference(holder[keyword])
        reference.target = target
        if keyword != "$ref":
            del holder[keyword]
        holder["$ref"] = reference
    return copy


def target_of(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """What the `$ref` in a part of a `linked` schema points at, if that is an object in the same document."""
    reference = schema.get("$ref")
    return reference.target if isinstance(reference, Reference) else None


def _subschemas(schema: dict[str, Any]) -> Iterator[Any]:
    for keyword, value in schema.items():
        if keyword in _NAMING and isinstance(value, dict):
            value = list(value.values())
        if keyword not in _DATA:
            members = value if isinstance(value, list) else [value]
            yield from (each for each in members if isinstance(each, dict) and isinstance(each.get("$schema", ""), str))


def _entered(segments: Sequence[int | str], resolver: "Resolver[Any]", subresource: Resource[Any]) -> "Resolver[Any]":
    return resolver.in_subresource(subresource)
