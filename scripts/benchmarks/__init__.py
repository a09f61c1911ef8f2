"""The benchmarks behind the figures in docs/performance.md and docs/schemas.md. `__main__` lists and runs them."""
