"""What lies outside the database. Every read is bounded in size and in time."""
