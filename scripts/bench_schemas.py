"""Forwards to `scripts.benchmarks.schemas`. Delete it once tests/grammars imports from there."""

from scripts.benchmarks.schemas import cases

__all__ = ["cases"]
