"""Stress and fuzz tests, bounded in time and memory, on loopback with the small model.

docs/operation.md has their results.
"""
