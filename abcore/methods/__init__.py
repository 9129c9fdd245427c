"""The ways to build a band. There is one file for each."""
