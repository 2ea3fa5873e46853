"""Who is asking, and in which format. No diagnosis happens here."""
