"""Saved experiments, in one SQLite file. docs/monitoring.md describes the format."""
