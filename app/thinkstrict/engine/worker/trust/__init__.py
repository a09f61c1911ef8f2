"""Which values of an answer can be trusted: their evidence, their confidence, and grounding."""
