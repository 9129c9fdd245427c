"""From users' events to each metric's sufficient statistics, for every kind of metric."""
