"""What the benchmarks share: options, starting and calling servers, and storing results."""
