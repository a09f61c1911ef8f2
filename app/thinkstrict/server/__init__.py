"""The HTTP server. Each API dialect reads its requests into `Ask`s, and writes the `Reply` in its own shape."""
