"""The third pass: writes shapes as GBNF rules, with as few parses alive at once as can be."""
