"""Set-up and benchmarks. Not part of the installed package."""
