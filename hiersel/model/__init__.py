"""Fitted models, the path that holds them, their tables and the saved file."""
