"""GBNF itself: reading it, repairing it for llama.cpp's matcher, and writing it."""
