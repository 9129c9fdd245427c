"""Files, databases, DataFrames and Spark, each opened as a table of cells."""
