"""Fits a model to the machine: its memory, its cores and its GPUs."""
