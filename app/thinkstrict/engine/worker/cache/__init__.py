"""Which tokens each slot of the KV cache holds, and the checkpoints that a slot can go back to."""
