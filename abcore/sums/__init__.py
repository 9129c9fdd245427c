"""Users' values to per-look sums, which add up over disjoint sets of users.

Nothing here knows what the values mean.
"""
