"""The Python API. The commands and the chat are written on it."""
