"""The only part of the engine that calls llama.cpp."""
