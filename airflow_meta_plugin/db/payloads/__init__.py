"""Size-capped reads inside task data and secrets, which return only ids, names and flags."""
