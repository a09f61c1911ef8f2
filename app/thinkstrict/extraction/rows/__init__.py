"""Reads the input of `batch`: JSON Lines, CSV, a workbook, dicts or a data frame."""
