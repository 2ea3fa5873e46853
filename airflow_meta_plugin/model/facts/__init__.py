"""A snapshot of live work: what the rules may know, loaded without regard to who asks."""
