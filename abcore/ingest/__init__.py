"""Any file to clean events, with an account of every row. Nothing here knows statistics."""
