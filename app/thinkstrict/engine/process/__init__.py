"""The parent process's handle on the worker."""
