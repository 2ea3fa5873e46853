"""What the rules may know, loaded without regard to who asks."""
