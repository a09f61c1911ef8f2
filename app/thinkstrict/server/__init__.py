"""The HTTP server. Each dialect is a reader into `Ask`, and a writer of what comes back."""
