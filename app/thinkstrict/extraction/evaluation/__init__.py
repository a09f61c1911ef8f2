"""Scores stored replies against labels, and finds a confidence above which they can be trusted."""
