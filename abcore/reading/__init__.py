"""Tables to clean events or summaries: the schema, the rows and the users, joined up."""
