"""The local web page of `thinkstrict review`. Its logic is in `extraction.reviewing`, and `page/` is sent as it is."""
