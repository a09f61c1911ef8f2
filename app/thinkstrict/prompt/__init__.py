"""Turns an `Ask` into a `Job`: the chat template, the thinking family, the prefill and the tools."""
