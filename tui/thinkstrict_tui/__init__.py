"""The terminal workbench. It is written on the Python API, so it works on a loaded model or on any server."""
