"""Parses GBNF, repairs it for llama.cpp's matcher, and writes it out."""
