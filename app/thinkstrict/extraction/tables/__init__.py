"""A run as a `.csv` or `.xlsx`, which a person may edit: it is read back before it is updated."""
