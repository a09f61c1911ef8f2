"""Typed decisions: closed questions about one input, each answered with a probability for every option."""
