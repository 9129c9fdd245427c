"""Measurements for docs/performance.md.

Run each from the top of the repository: `python -m benchmarks.speed`.
"""
