"""From cells to typed rows, and from rows to users, in shards that hold whole users."""
