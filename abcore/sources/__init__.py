"""Files, DataFrames and Spark, each to tables of cells. It knows nothing of what columns mean."""
