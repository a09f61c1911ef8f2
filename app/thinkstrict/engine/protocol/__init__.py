"""The types that both processes share: jobs, events, and the messages that carry them."""
