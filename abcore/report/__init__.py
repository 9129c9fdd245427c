"""A result as sentences, tables, charts, HTML and JSON, for every surface alike."""
