"""Reads the request fields that all dialects share, in every spelling."""
