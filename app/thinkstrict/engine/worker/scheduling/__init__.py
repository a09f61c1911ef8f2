"""Which sequences run in each forward pass, the phases of each, and the loop that serves them."""
