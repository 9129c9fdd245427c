"""Contrasts and a plan, to bands and a decision. Arrays may carry a leading axis of runs."""
