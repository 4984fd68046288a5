"""Searches of the term graph. Each is a function from a problem to a list of steps."""
