"""Events to per-look sums, which add up over disjoint sets of users."""
