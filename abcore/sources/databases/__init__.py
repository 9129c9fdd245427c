"""Tables and queries of databases, fetched as text and kept as Parquet."""
