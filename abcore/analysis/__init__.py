"""A whole experiment's metrics, measured and then judged."""
