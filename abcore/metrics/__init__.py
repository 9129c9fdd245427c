"""From users' events to each metric's sums and estimate. There is one file for each kind."""
