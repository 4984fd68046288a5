"""Whole searches repeated on parts of the rows: stability, inference and comparison."""
