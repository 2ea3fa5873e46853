"""The one package that reads inside task data and secrets: capped in size, and returning only ids, names and flags."""
