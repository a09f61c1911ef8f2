"""Runs a task over rows or documents, and keeps its results and a person's corrections. It prints nothing."""
