"""Branches: texts that the model is run on for their probabilities, and that change no reply."""
