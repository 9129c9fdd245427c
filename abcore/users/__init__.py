"""Rows to users: who is in which arm, from when, and which rows are outcomes."""
