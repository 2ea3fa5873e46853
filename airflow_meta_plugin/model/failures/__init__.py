"""What the database knows of failed tries: the tries, the events around them, and each task's earlier runs."""
