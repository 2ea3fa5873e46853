"""The database as a thing to look after: its server, sessions, sizes, ids and leftovers."""
