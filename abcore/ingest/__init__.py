"""From anything that a user gives to clean events, with an account of every row."""
