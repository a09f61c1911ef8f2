"""Writes the words of a page as text, in the lines, the blocks and the table cells that a person sees."""
