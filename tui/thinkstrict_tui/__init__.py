"""The terminal workbench. It is an HTTP client, so it works against any thinkstrict server."""
