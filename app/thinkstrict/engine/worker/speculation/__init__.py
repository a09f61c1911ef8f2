"""Speculative decoding: likely next tokens are drafted, verified in the same pass, and kept if the model agrees."""
