"""One module a dialect, each a reader and a writer."""
