"""The ASGI middleware: the access log and access control."""
