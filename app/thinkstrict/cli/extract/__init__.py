"""The extract command: `batch`, with a file for a row."""
