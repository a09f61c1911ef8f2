"""Runs jobs on a model: `Job` in, `Event`s out. Knows no HTTP and no chat."""
