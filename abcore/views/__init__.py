"""Sentences, tables and figures: one source for the pages, the command line and the report."""
