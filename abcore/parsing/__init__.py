"""Cells to numbers, times and labels, mostly as SQL. It knows nothing of files or experiments."""
