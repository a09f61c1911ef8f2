"""Works out, from the schema alone, which members are exempt from `unevaluatedProperties` and `unevaluatedItems`."""

from dataclasses import dataclass, field

from grammars.schema.drafts import Node, Schema, in_place


@dataclass
class Evaluated:
    """The members that some subschema may evaluate. If `certain`, they are evaluated in every valid value."""

    names: dict[str, None] = field(default_factory=dict)
    patterns: dict[str, None] = field(default_factory=dict)
    items: int = 0
    everything: bool = False
    certain: bool = True


def evaluated_by(node: Node, keyword: str) -> Evaluated:
    always, sometimes = _gathered(node, keyword, always=True), _gathered(node, keyword, always=False)
    if always.everything and always.certain:
        return always
    sometimes.certain &= always == sometimes
    return sometimes


def _gathered(root: Node, keyword: str, *, always: bool) -> Evaluated:
    found = Evaluated()
    unread: list[Schema] = [root]
    seen = set()
    for node in unread:
        if isinstance(node, bool) or id(node) in seen:
            continue
        seen.add(id(node))
        found.everything |= keyword in node and node is not root
        if keyword == "unevaluatedItems":
            found.items = max(found.items, len(node.get("prefixItems", ())))
            found.everything |= "items" in node or "contains" in node
            found.certain &= "contains" not in node
        else:
            found.names |= dict.fromkeys(node.get("properties", ()))
            found.patterns |= dict.fromkeys(node.get("patternProperties", ()))
            found.everything |= "additionalProperties" in node
        unread += [node["$ref"].schema] if "$ref" in node else []
        unread += [each for via, each in in_place(node) if via == "allOf" or not (always or via == "not")]
    return found
