"""The pipeline from sources to a verdict, and all that a result can be asked."""
