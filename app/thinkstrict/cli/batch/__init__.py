"""The batch command: rows are read, asked several at a time, and written in their order."""
