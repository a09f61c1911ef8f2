"""What `thinkstrict review` shows of a stored run, and what a person's steps do to it. It knows no HTTP."""
