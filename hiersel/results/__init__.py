"""What a search returns: the path, the fit at one step, their tables, and the saved file."""
