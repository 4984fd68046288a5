"""Repeating a search on parts of the rows."""
