"""Cells to typed rows in shards of whole users, with an account of every row left out."""
