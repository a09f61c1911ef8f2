"""Forwards to `scripts.benchmarks.schemas.judges`. Delete it once tests/grammars imports from there."""

from scripts.benchmarks.schemas.judges import admits_in_some_order, judge_ours, written

__all__ = ["admits_in_some_order", "judge_ours", "written"]
