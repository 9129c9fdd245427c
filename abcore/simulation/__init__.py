"""Simulated worlds, the policies that run in them, and what many runs add up to."""
