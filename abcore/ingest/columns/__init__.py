"""Which column is what, and how it is spelt. A real ambiguity is a question, never a guess."""
