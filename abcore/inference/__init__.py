"""Per-look sums and a plan, to bands, health checks and a decision. Arrays may carry a leading axis of runs."""
