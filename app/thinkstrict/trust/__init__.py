"""Evidence, confidence and grounding's edits, as pure functions of the sources, an answer and its probabilities."""
