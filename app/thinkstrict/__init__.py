"""thinkstrict: the server, its engine and its commands."""
