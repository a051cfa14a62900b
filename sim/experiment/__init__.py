"""One run from end to end: read the tables, start the roles, score and write."""
