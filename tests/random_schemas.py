"""Random schemas and values, over so few names and numbers that their keywords often interact."""

NAMES = ["a", "b", "c", "ab", "é"]
STRINGS = ["", "a", "b", "ab", "abc", "ba", "0", "a\n", "é", '"', "2024-02-29"]
NUMBERS = [-3, -1, 0, 1, 2, 3, 4, 6, 10, 12, -0.5, 0.25, 1.5, 2.75, 19.99]
PATTERNS = ["^a", "b$", "^[a-c]{1,2}$", "a|0", r"^\d*$", "^(?!ab)", r"^\p{L}+$", r"\bb", "^$"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    kind = rng.randrange(7 if depth else 4)
    if kind < 4:
        return rng.choice([[None, True, False], NUMBERS, STRINGS, NUMBERS + STRINGS][kind])
    if kind == 4:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {name: random_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(4))}


def random_schema(rng, depth=3, nested=False):
    """`nested` says that a member lies between here and the root, so a reference to the root is no empty loop."""
    if rng.random() < 0.06:
        return rng.choice([True, True, False] + [{"$ref": "#"}] * 4 * nested)

    def member():
        return random_schema(rng, depth - 1, nested=True)

    def same():
        return random_schema(rng, depth - 1, nested)

    def some(choices):
        return rng.sample(choices, rng.randint(1, 3))

    def count():
        return rng.randrange(4)

    def number():
        return rng.choice(NUMBERS)

    flat = {
        "number": {
            **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number),
            "multipleOf": lambda: rng.choice([2, 3, 0.25, 0.01, 1.5]),
        },
        "string": {"minLength": count, "maxLength": count, "pattern": lambda: rng.choice(PATTERNS)},
        "array": {"minItems": count, "maxItems": count, "uniqueItems": lambda: True},
        "object": {"required": lambda: some(NAMES)[:2], "minProperties": count, "maxProperties": count},
        "any": {"enum": lambda: [random_value(rng, 1) for _ in range(3)], "const": lambda: random_value(rng, 1)},
    }
    deep = {
        "array": {
            **dict.fromkeys(["items", "contains", "unevaluatedItems"], member),
            **dict.fromkeys(["minContains", "maxContains"], count),
            "prefixItems": lambda: [member() for _ in range(rng.randint(1, 2))],
        },
        "object": {
            **dict.fromkeys(["additionalProperties", "unevaluatedProperties"], member),
            "patternProperties": lambda: {pattern: member() for pattern in some(PATTERNS)[:2]},
            "propertyNames": lambda: rng.choice([{"maxLength": 1}, {"pattern": "^a"}, {"enum": some(NAMES)}]),
            "dependentRequired": lambda: {rng.choice(NAMES): some(NAMES)},
            "dependentSchemas": lambda: {rng.choice(NAMES): same()},
        },
        "any": {
            **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same() for _ in range(rng.randint(2, 3))]),
            "not": same,
        },
    }
    kind = rng.choice(["number", "string", "array", "object", "object", "any", "any"])
    makers = flat[kind] | (deep.get(kind, {}) if depth else {})
    schema = {keyword: makers[keyword]() for keyword in rng.sample(sorted(makers), rng.randint(1, 2))}
    if rng.random() < 0.6:
        schema["type"] = some(TYPES) if kind == "any" else rng.choice([kind, "integer" if kind == "number" else kind])
    if depth and kind == "object" and rng.random() < 0.7:
        schema["properties"] = {name: member() for name in some(NAMES)}
    if depth and rng.random() < 0.3:
        keyword = rng.choice([*deep["any"], "if"])
        schema |= (
            {"if": same(), "then": same(), "else": same()} if keyword == "if" else {keyword: deep["any"][keyword]()}
        )
    return schema
