"""What a user can ask for. The pages, the commands and their docs are all built from `operations.OPERATIONS`."""
