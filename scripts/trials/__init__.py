"""Bounded trials of a running server, on loopback and the small model. docs/operation.md has their results."""
