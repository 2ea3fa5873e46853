"""One view for each type of result. A file here has the name of the file in `api/` whose results it shows."""
