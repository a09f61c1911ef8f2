"""Resolves a model's name to a GGUF file, and downloads or converts the model if need be."""
