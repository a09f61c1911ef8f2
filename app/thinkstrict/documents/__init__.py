"""A file in, pages out."""
