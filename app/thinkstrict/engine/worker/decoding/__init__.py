"""Turns logits into the next token of a thought or an answer."""
