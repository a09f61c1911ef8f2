"""Labelled inputs that the model is shown: which of them, and how much of each."""
